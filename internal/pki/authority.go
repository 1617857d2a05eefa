// Package pki issues and renews the certificates of one installation. It works on the contents of files, and does no I/O.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Files maps the names of files to their contents.
type Files = map[string][]byte

// The files of a holder of a certificate.
const (
	CertFile = "tls.crt"
	KeyFile  = "tls.key"
	CAFile   = "ca.crt"
)

const (
	day = 24 * time.Hour
	// An authority gets a successor half way through its life, so no certificate outlives the one that signed it.
	authorityLife = 3650 * day
	// A new authority signs nothing until everybody has had time to learn to trust it.
	introduction = 2 * day
	// skew lets a machine whose clock is behind accept a new certificate.
	skew = time.Hour
)

// Authorities are those that are trusted at one moment, oldest first.
type Authorities struct {
	now time.Time
	all []tls.Certificate
}

// RenewAuthorities drops the stored authorities that have expired, and adds one if it is time. It returns what to store.
func RenewAuthorities(stored Files, now time.Time) (Authorities, Files, error) {
	a, kept := Authorities{now: now}, Files{}
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		authority, err := tls.X509KeyPair(stored[name], stored[name])
		if err != nil {
			return a, nil, fmt.Errorf("the authority %s: %w", name, err)
		}
		if now.Before(authority.Leaf.NotAfter) {
			a.all, kept[name] = append(a.all, authority), stored[name]
		}
	}
	if len(a.all) > 0 && a.all[len(a.all)-1].Leaf.NotAfter.Sub(now) > authorityLife/2 {
		return a, kept, nil
	}
	stamp := now.UTC().Format("20060102T150405")
	cert, key, err := issue(&x509.Certificate{
		Subject:   pkix.Name{CommonName: "Allot authority " + stamp},
		NotBefore: now.Add(-skew), NotAfter: now.Add(authorityLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return a, nil, err
	}
	kept[stamp+".pem"] = append(cert, key...)
	return RenewAuthorities(kept, now)
}

func (a Authorities) signer() *tls.Certificate {
	for i, authority := range slices.Backward(a.all) {
		if a.now.Sub(authority.Leaf.NotBefore) > introduction {
			return &a.all[i]
		}
	}
	return &a.all[0]
}

func (a Authorities) bundle() (all []byte) {
	for _, authority := range a.all {
		all = append(all, encode("CERTIFICATE", authority.Leaf.Raw)...)
	}
	return all
}

// issue makes a key and its certificate, which signs itself if there is no signer.
func issue(template *x509.Certificate, signer *tls.Certificate) (cert, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	if cert, err = x509.CreateCertificate(rand.Reader, template, signer.Leaf, private.Public(), signer.PrivateKey); err != nil {
		return nil, nil, err
	}
	if key, err = x509.MarshalPKCS8PrivateKey(private); err != nil {
		return nil, nil, err
	}
	return encode("CERTIFICATE", cert), encode("PRIVATE KEY", key), nil
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
