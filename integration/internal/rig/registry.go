//go:build linux

package rig

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// Token is the login of a [Registry].
const Token = "s3cr3t"

// A Registry is a company's server on the loopback, with a CA of its own. Under /npm
// it has @corp/open, whose install script makes the file "script-ran", and @corp/locked,
// which needs [Token]. Under /pypi it has corp-open.
type Registry struct {
	URL string
	CA  string // as PEM
}

// NewRegistry serves until the test ends.
func NewRegistry(t testing.TB) Registry {
	t.Helper()
	const wheelName = "corp_open-1.0-py3-none-any.whl"
	mux := http.NewServeMux()
	mux.HandleFunc("/pypi/corp-open/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, `<!DOCTYPE html><a href="/%s">%[1]s</a>`, wheelName)
	})
	mux.HandleFunc("/"+wheelName, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, wheelName, time.Time{}, bytes.NewReader(wheel(t)))
	})
	mux.HandleFunc("/npm/", func(w http.ResponseWriter, r *http.Request) {
		name, isArchive := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/npm/"), "/-/1.tgz")
		manifest := fmt.Sprintf(`"name":%q,"version":"1.0.0","scripts":{"install":"touch $INIT_CWD/script-ran"}`, name)
		switch {
		case name == "@corp/locked" && r.Header.Get("Authorization") != "Bearer "+Token:
			w.WriteHeader(http.StatusUnauthorized)
		case isArchive:
			npmArchive(t, w, "{"+manifest+"}")
		default:
			fmt.Fprintf(w, `{"name":%q,"dist-tags":{"latest":"1.0.0"},"time":{"1.0.0":"2020-01-01T00:00:00Z"},
				"versions":{"1.0.0":{%s,"dist":{"tarball":"https://%s/npm/%[1]s/-/1.tgz"}}}}`, name, manifest, r.Host)
		}
	})
	server := httptest.NewUnstartedServer(mux)
	ca, certificate := Certificates(t)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	server.StartTLS()
	t.Cleanup(server.Close)
	return Registry{server.URL, ca}
}

// Certificates returns a new CA, and a certificate of that for the loopback and for names.
func Certificates(t testing.TB, names ...string) (caPEM string, server tls.Certificate) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	ca := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "Company CA"}, NotAfter: time.Now().Add(24 * time.Hour),
		NotBefore: time.Now().Add(-time.Hour), IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	leaf := &x509.Certificate{SerialNumber: big.NewInt(2), Subject: pkix.Name{CommonName: "registry"}, NotAfter: ca.NotAfter,
		NotBefore: ca.NotBefore, DNSNames: names, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	caDER, caErr := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	leafDER, err := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), key)
	Check(t, errors.Join(caErr, err))
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: caDER})), tls.Certificate{Certificate: [][]byte{leafDER}, PrivateKey: key}
}

func npmArchive(t testing.TB, w io.Writer, manifest string) {
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	headerErr := archive.WriteHeader(&tar.Header{Name: "package/package.json", Mode: 0o644, Size: int64(len(manifest))})
	_, err := io.WriteString(archive, manifest)
	if err := errors.Join(headerErr, err, archive.Close(), zipped.Close()); err != nil {
		t.Error(err)
	}
}

func wheel(t testing.TB) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, file := range [][2]string{
		{"corp_open.py", "print('corp_open')\n"},
		{"corp_open-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: corp-open\nVersion: 1.0\n"},
		{"corp_open-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"},
		{"corp_open-1.0.dist-info/RECORD", "corp_open.py,,\n"},
	} {
		w, err := archive.Create(file[0])
		if err == nil {
			_, err = io.WriteString(w, file[1])
		}
		if err != nil {
			t.Error(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Error(err)
	}
	return out.Bytes()
}
