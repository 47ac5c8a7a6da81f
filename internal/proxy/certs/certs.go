// Package certs makes the certificate authority that a run's clients trust.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/skewproxy/skewproxy/internal/scenario/settings"
)

// A client on a skewed clock must still accept the certificates.
const validity = 365 * 24 * time.Hour

// maxCached bounds the certificates kept for the names that clients ask for.
const maxCached = 256

// Authority is a CA whose key exists only in memory.
type Authority struct {
	root tls.Certificate

	mu     sync.Mutex
	leaves map[[2]string]*tls.Certificate
}

// New makes an authority.
func New() (*Authority, error) {
	root, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "skewproxy run CA"},
		IsCA:    true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}, nil)
	if err != nil {
		return nil, fmt.Errorf("make a certificate authority: %w", err)
	}
	return &Authority{root: *root, leaves: map[[2]string]*tls.Certificate{}}, nil
}

// PEM returns the authority's certificate.
func (a *Authority) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Leaf.Raw})
}

// Server returns a listener's configuration. Its certificate is valid for
// localhost, the loopback addresses, the address that the client dialled and the
// name that it asked for.
func (a *Authority) Server() *tls.Config {
	return &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		host, _, _ := net.SplitHostPort(hello.Conn.LocalAddr().String())
		return a.leaf(hello.ServerName, host)
	}}
}

func (a *Authority) leaf(name, address string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := [2]string{name, address}
	if leaf := a.leaves[key]; leaf != nil {
		return leaf, nil
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "localhost"},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	for _, host := range key {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" && host != "localhost" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	leaf, err := issue(template, &a.root)
	if err == nil && len(a.leaves) < maxCached {
		a.leaves[key] = leaf
	}
	return leaf, err
}

// issue signs template with parent, or with its own key when there is none.
func issue(template *x509.Certificate, parent *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-validity/12), time.Now().Add(validity)
	template.BasicConstraintsValid = true
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// MaxBundle is the size of the largest file of certificates that is read.
const MaxBundle = 16 << 20

// Trust returns the system's roots with those in a PEM file, or nil for the
// system's alone when there is no file.
func Trust(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	data, err := settings.ReadFile(path, MaxBundle)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}
