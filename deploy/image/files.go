package main

import (
	_ "embed"
	"encoding/pem"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	userID       = 65532
	binaryPath   = "/usr/local/bin/warren"
	settingsPath = "/etc/warren/warren.toml"
	volumePath   = "/var/lib/warren"
)

//go:embed warren.toml
var settings []byte

type file struct {
	path  string
	mode  fs.FileMode
	owner int
	data  []byte
}

// contents lists each folder before what is in it.
func contents(binary string) ([]file, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	var files []file
	for _, folder := range []string{"/etc", "/etc/ssl", "/etc/ssl/certs", "/etc/warren", "/usr", "/usr/local", "/usr/local/bin", "/var", "/var/lib"} {
		files = append(files, file{path: folder, mode: fs.ModeDir | 0o755})
	}
	return append(files,
		file{path: volumePath, mode: fs.ModeDir | 0o755, owner: userID},
		file{path: "/etc/ssl/certs/ca-certificates.crt", mode: 0o644, data: authorities()},
		file{path: settingsPath, mode: 0o644, data: settings},
		file{path: binaryPath, mode: 0o755, data: program},
	), nil
}

// authorities are Mozilla's, so that nothing of the building machine enters the image.
func authorities() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil { // PEM cannot say that a root is trusted only in part
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

// writeFolder leaves the owners to the Dockerfile.
func writeFolder(root string, files []file) (err error) {
	for _, f := range files {
		if path := filepath.Join(root, f.path); f.mode.IsDir() {
			err = os.MkdirAll(path, f.mode.Perm())
		} else {
			err = os.WriteFile(path, f.data, f.mode)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
