package main

import (
	"archive/tar"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestEachPlatformPullsItsOwnBinaryAndRunsItAsNoRoot(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository, dir, architectures := server.Listener.Addr().String()+"/allot", t.TempDir(), []string{"amd64", "arm64"}
	var binaries []string
	for _, architecture := range architectures {
		file := filepath.Join(t.TempDir(), "allot")
		if err := os.WriteFile(file, []byte(architecture), 0o600); err != nil {
			t.Fatal(err)
		}
		binaries = append(binaries, "linux/"+architecture+"="+file)
	}
	if first, second := got(run(dir, "v1", repository, binaries)), got(run(t.TempDir(), "v1", "", binaries)); first != second {
		t.Errorf("two builds gave %s and %s", first, second)
	}
	if err := validate.Index(got(layout.ImageIndexFromPath(dir))); err != nil {
		t.Error(err)
	}
	for _, architecture := range architectures {
		image := got(remote.Image(got(name.NewTag(repository+":v1")), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture})))
		config, files := got(image.ConfigFile()).Config, tar.NewReader(mutate.Extract(image))
		file := got(files.Next())
		for "/"+file.Name != config.Entrypoint[0] {
			file = got(files.Next())
		}
		if contents := string(got(io.ReadAll(files))); contents != architecture || file.Mode != 0o755 || config.User != "65532:65532" {
			t.Errorf("%s runs %q, of mode %o, as %q", architecture, contents, file.Mode, config.User)
		}
	}
}
