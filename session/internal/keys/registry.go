package keys

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/nsbox/nsbox/nsbox"
)

// SystemBundles are where Debian, Fedora, Alpine and openSUSE keep their authorities.
var SystemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem", "/etc/ssl/ca-bundle.pem"}

// StandIn lets the relay answer for the servers of logins. It gives each login a certificate to show to the
// box, and the authorities that verify the real server: the system's, and those in files. It returns
// all the authorities that the box has to trust, as PEM.
func StandIn(logins []nsbox.Login, files []string) (bundle string, err error) {
	if at := slices.IndexFunc(SystemBundles, func(path string) bool { _, err := os.Stat(path); return err == nil }); at >= 0 {
		files = append(files, SystemBundles[at])
	}
	var trusted bytes.Buffer
	for _, path := range slices.Compact(slices.Sorted(slices.Values(files))) {
		data, _ := os.ReadFile(path) // without it, a server that it vouches for is refused
		// A file of certificates can also hold a private key.
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				trusted.Write(pem.EncodeToMemory(block))
			}
		}
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(trusted.Bytes())
	authority, certificate, err := issue(logins)
	for i := range logins {
		logins[i].Certificate, logins[i].Roots = certificate, roots
	}
	return trusted.String() + string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority})), err
}

// issue makes an authority that signs one certificate, and whose key is then forgotten.
func issue(logins []nsbox.Login) (authority []byte, server tls.Certificate, err error) {
	signer, signerErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(signerErr, keyErr); err != nil {
		return nil, server, err
	}
	from, until := time.Now().AddDate(0, 0, -1), time.Now().AddDate(1, 0, 0)
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "nsbox, for one box"}, NotBefore: from, NotAfter: until, SubjectKeyId: []byte("nsbox"),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "nsbox, for your registries"}, NotBefore: from, NotAfter: until,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, login := range logins {
		u, err := url.Parse(login.URL)
		if err != nil {
			return nil, server, err
		}
		if address := net.ParseIP(u.Hostname()); address != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, address)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, u.Hostname())
		}
	}
	authority, rootErr := x509.CreateCertificate(rand.Reader, root, root, signer.Public(), signer)
	signed, leafErr := x509.CreateCertificate(rand.Reader, leaf, root, key.Public(), signer)
	return authority, tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, errors.Join(rootErr, leafErr)
}
