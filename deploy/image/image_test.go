package main

import (
	"archive/tar"
	"crypto/x509"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheArchiveHoldsWhatANodeNeeds(t *testing.T) {
	archive := filepath.Join(t.TempDir(), "new", "image.tar")
	if err := writeArchive(archive, "warren:test", "arm64", must(contents("main.go"))); err != nil {
		t.Fatal(err)
	}
	image := must(tarball.ImageFromPath(archive, nil))
	if config := must(image.ConfigFile()); config.Architecture != "arm64" || config.Config.User != "65532:65532" || config.Config.Healthcheck == nil {
		t.Errorf("the configuration is %+v", config)
	}
	headers, texts := map[string]*tar.Header{}, map[string][]byte{}
	files := tar.NewReader(mutate.Extract(image))
	for header, err := files.Next(); err == nil; header, err = files.Next() {
		path := filepath.Join("/", header.Name)
		headers[path], texts[path] = header, must(io.ReadAll(files))
	}
	if h := headers[volumePath]; h.Typeflag != tar.TypeDir || h.Uid != userID {
		t.Errorf("the user cannot write to the volume: %+v", h)
	}
	if h := headers[binaryPath]; h.Mode != 0o755 || h.Uid != 0 {
		t.Errorf("the user must be able to run the binary, and not to change it: %+v", h)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(texts["/etc/ssl/certs/ca-certificates.crt"]) {
		t.Error("there are no authorities")
	}
}

func TestTheDockerfileBuildsTheSame(t *testing.T) {
	c := runConfig
	list := func(words []string) string { return `["` + strings.Join(words, `", "`) + `"]` }
	sorted := func(set map[string]struct{}) string { return strings.Join(slices.Sorted(maps.Keys(set)), " ") }
	want := strings.Join([]string{
		"COPY --from=build /image/etc /etc",
		"COPY --from=build /image/usr /usr",
		fmt.Sprintf("COPY --from=build --chown=%s /image%s %[2]s", c.User, volumePath),
		"USER " + c.User,
		"ENV " + strings.Join(c.Env, " "),
		"WORKDIR " + c.WorkingDir,
		"VOLUME " + sorted(c.Volumes),
		"EXPOSE " + sorted(c.ExposedPorts),
		fmt.Sprintf("HEALTHCHECK --interval=%v --timeout=%v --start-period=%v CMD %s",
			c.Healthcheck.Interval, c.Healthcheck.Timeout, c.Healthcheck.StartPeriod, list(c.Healthcheck.Test[1:])),
		"ENTRYPOINT " + list(c.Entrypoint),
		"CMD " + list(c.Cmd),
	}, "\n")
	if _, got, _ := strings.Cut(string(must(os.ReadFile("../../Dockerfile"))), "FROM scratch\n"); strings.TrimSpace(got) != want {
		t.Errorf("the Dockerfile's last stage should be:\n%s", want)
	}
}
