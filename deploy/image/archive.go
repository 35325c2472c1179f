package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// runConfig is also spelled out in the Dockerfile, and a test compares the two.
var runConfig = v1.Config{
	User:         fmt.Sprintf("%d:%d", userID, userID),
	Env:          []string{"PATH=" + path.Dir(binaryPath), "WARREN_CONFIG=" + settingsPath},
	WorkingDir:   volumePath, // so the default data folder is on the volume, whatever the settings
	Volumes:      map[string]struct{}{volumePath: {}},
	ExposedPorts: map[string]struct{}{"5672/tcp": {}, "15672/tcp": {}, "15692/tcp": {}},
	Healthcheck: &v1.HealthConfig{
		Test: []string{"CMD", "warren", "health"}, Interval: 10 * time.Second, Timeout: 5 * time.Second, StartPeriod: time.Minute,
	},
	Entrypoint: []string{"warren"},
	Cmd:        []string{"serve"},
}

// writeArchive records no time, so the same binary gives the same bytes.
func writeArchive(archive, tagText, arch string, files []file) error {
	tag, err := name.NewTag(tagText)
	if err != nil {
		return err
	}
	packed, err := pack(files)
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil })
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: runConfig, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return err
	}
	image, err = mutate.AppendLayers(image, layer)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(archive), 0o755); err != nil {
		return err
	}
	return tarball.WriteToFile(archive, tag, image)
}

func pack(files []file) ([]byte, error) {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, f := range files {
		header := tar.Header{Name: f.path[1:], Mode: int64(f.mode.Perm()), Uid: f.owner, Gid: f.owner, Size: int64(len(f.data))}
		if f.mode.IsDir() {
			header.Name += "/"
		}
		if err := w.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return packed.Bytes(), err
}
