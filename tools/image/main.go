// Command image packs static binaries of allot into one image for several platforms, with no daemon and no base image.
// The same binaries give the same digest.
//
//	image -layout DIR -tag TAG [-push REPOSITORY] linux/amd64=FILE linux/arm64=FILE
package main

import (
	"archive/tar"
	"bytes"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	log.SetFlags(0)
	dir := flag.String("layout", "", "`folder` to write as an OCI layout")
	tag := flag.String("tag", "", "the image's tag")
	repository := flag.String("push", "", "`repository` to push to as well, with Docker's or Podman's credentials")
	flag.Parse()
	digest, err := run(*dir, *tag, *repository, flag.Args())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(digest)
}

func run(dir, tag, repository string, binaries []string) (digest v1.Hash, err error) {
	var index v1.ImageIndex = empty.Index
	for _, binary := range binaries {
		platform, file, _ := strings.Cut(binary, "=")
		entry, err := pack(platform, file, tag)
		if err != nil {
			return digest, fmt.Errorf("%s: %w", binary, err)
		}
		index = mutate.AppendManifests(index, entry)
	}
	folder, err := layout.Write(dir, empty.Index)
	if err != nil {
		return digest, err
	}
	if err := folder.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag})); err != nil {
		return digest, err
	}
	if repository != "" {
		reference, err := name.NewTag(repository + ":" + tag)
		if err != nil {
			return digest, err
		}
		if err := remote.WriteIndex(reference, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return digest, err
		}
	}
	return index.Digest()
}

func pack(platformName, file, version string) (entry mutate.IndexAddendum, err error) {
	if entry.Platform, err = v1.ParsePlatform(platformName); err != nil {
		return entry, err
	}
	layer, err := layerOf(file)
	if err != nil {
		return entry, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: entry.Platform.OS, Architecture: entry.Platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			// A kubelet can tell that a user is not root only by number.
			User: "65532:65532", Entrypoint: []string{"/bin/allot"}, Env: []string{"PATH=/bin"},
			Labels: map[string]string{
				"org.opencontainers.image.title": "allot", "org.opencontainers.image.version": version, "org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return entry, err
	}
	entry.Add, err = mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(base, types.OCIManifestSchema1), types.OCIConfigJSON), layer)
	return entry, err
}

func layerOf(file string) (v1.Layer, error) {
	binary, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var contents bytes.Buffer
	archive := tar.NewWriter(&contents)
	for _, header := range []*tar.Header{{Name: "bin/", Typeflag: tar.TypeDir, Mode: 0o755}, {Name: "bin/allot", Mode: 0o755, Size: int64(len(binary))}} {
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
	}
	if _, err := archive.Write(binary); err != nil {
		return nil, err
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(contents.Bytes())), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(6), tarball.WithCompressedCaching)
}
