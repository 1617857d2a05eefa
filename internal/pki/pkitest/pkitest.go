// Package pkitest writes certificates for tests.
package pkitest

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/allot-scheduler/allot/internal/mtls"
	"github.com/allot-scheduler/allot/internal/pki"
)

// Host is the name under which every certificate of a core serves.
const Host = "core.test"

// Authority signs certificates.
type Authority struct {
	t           testing.TB
	authorities pki.Authorities
}

// New returns an authority that nobody else trusts.
func New(t testing.TB) Authority {
	authorities, _, err := pki.RenewAuthorities(nil, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return Authority{t, authorities}
}

// Write puts a new certificate in a folder, over any that is there. The name "core" can serve.
func (a Authority) Write(dir, name string) mtls.Files {
	holder := pki.Holder{Name: name}
	if name == "core" {
		holder.Hosts = []string{Host}
	}
	files, err := a.authorities.Renew(nil, holder)
	if err != nil {
		a.t.Fatal(err)
	}
	for file, contents := range files {
		if err := os.WriteFile(filepath.Join(dir, file), contents, 0o600); err != nil {
			a.t.Fatal(err)
		}
	}
	return mtls.Files{Cert: filepath.Join(dir, pki.CertFile), Key: filepath.Join(dir, pki.KeyFile), CA: filepath.Join(dir, pki.CAFile)}
}

// Load is the identity in some files.
func (a Authority) Load(files mtls.Files) *mtls.Identity {
	identity, err := mtls.Load(files, zap.NewNop())
	if err != nil {
		a.t.Fatal(err)
	}
	return identity
}

// Identity is a new certificate, loaded.
func (a Authority) Identity(name string) *mtls.Identity { return a.Load(a.Write(a.t.TempDir(), name)) }
