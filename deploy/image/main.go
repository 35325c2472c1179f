// Image packs a Warren binary into a container image, without a container engine.
// With -root it lays the same files out in a folder, for the Dockerfile.
//
// It imports none of the project's packages.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
)

func main() {
	binary := flag.String("binary", "", "static Linux build of cmd/warren")
	arch := flag.String("arch", runtime.GOARCH, "processor that the binary is for")
	tag := flag.String("tag", "warren:dev", "name of the image")
	archive := flag.String("archive", "", "file to write the image to")
	root := flag.String("root", "", "folder to write the image's files to")
	flag.Parse()

	files, err := contents(*binary)
	switch {
	case (*archive == "") == (*root == ""):
		err = errors.New("give either -archive or -root")
	case err != nil:
	case *root != "":
		err = writeFolder(*root, files)
	default:
		err = writeArchive(*archive, *tag, *arch, files)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}
