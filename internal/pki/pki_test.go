package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"
	"time"
)

var (
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	core  = Holder{Name: "core", Hosts: []string{"core.test"}}
)

func renew(t *testing.T, store, held Files, holder Holder, now time.Time) (Files, Files) {
	t.Helper()
	authorities, store, err := RenewAuthorities(store, now)
	if err != nil {
		t.Fatal(err)
	}
	if held, err = authorities.Renew(held, holder); err != nil {
		t.Fatal(err)
	}
	return store, held
}

func verify(held, truster Files, host string, now time.Time) error {
	pair, err := tls.X509KeyPair(held[CertFile], held[KeyFile])
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(truster[CAFile])
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: now})
	return err
}

// Pods see a renewal at different times, so the files before and after each must accept each other.
func TestEachRenewalOfTwelveYearsAgreesWithTheLast(t *testing.T) {
	store, held := renew(t, nil, nil, core, epoch)
	first, issued := held, 0
	for now := epoch; now.Sub(epoch) < 12*365*day; now = now.Add(10 * day) {
		before := held
		store, held = renew(t, store, held, core, now)
		if !bytes.Equal(before[KeyFile], held[KeyFile]) {
			issued++
		}
		for _, err := range []error{verify(held, before, "core.test", now), verify(before, held, "core.test", now)} {
			if err != nil {
				t.Fatalf("on %s: %v", now, err)
			}
		}
	}
	if bytes.Contains(held[CAFile], first[CAFile]) || len(store) != 2 {
		t.Errorf("the first authority should be gone and two left, found %d", len(store))
	}
	if issued < 30 || issued > 40 {
		t.Errorf("%d certificates were issued, want about three a year", issued)
	}
}

func TestACertificateThatNoLongerFitsIsReplaced(t *testing.T) {
	store, held := renew(t, nil, nil, core, epoch)
	_, moved := renew(t, store, held, Holder{Name: "core", Hosts: []string{"moved.test"}}, epoch)
	if err := verify(moved, moved, "moved.test", epoch); err != nil {
		t.Error("after a change of host:", err)
	}
	_, fresh := renew(t, nil, held, core, epoch)
	if err := verify(fresh, fresh, "core.test", epoch); err != nil || verify(held, fresh, "core.test", epoch) == nil {
		t.Error("a new authority should accept only the new certificate:", err)
	}
}

func TestAClientCannotServe(t *testing.T) {
	_, held := renew(t, nil, nil, Holder{Name: "reader"}, epoch)
	if err := verify(held, held, "", epoch); err == nil || !strings.Contains(err.Error(), "key usage") {
		t.Errorf("got %v", err)
	}
}

func TestABrokenAuthorityIsNotOverwritten(t *testing.T) {
	if _, _, err := RenewAuthorities(Files{"old.pem": []byte("?")}, epoch); err == nil || !strings.Contains(err.Error(), "old.pem") {
		t.Errorf("got %v", err)
	}
}
