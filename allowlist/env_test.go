package allowlist

import (
	"slices"
	"strings"
	"testing"
)

func TestEnv(t *testing.T) {
	for environ, want := range map[string]string{
		"TERM=x AWS_SECRET_ACCESS_KEY=k LC_TIME=C https_proxy=p SSH_AUTH_SOCK=s PATH=/x LD_PRELOAD=l LANG": "TERM=x LC_TIME=C https_proxy=p",
		"GOPROXY=https://u:p@h PIP_INDEX_URL=https://h/simple":                                             "PIP_INDEX_URL=https://h/simple",
	} {
		if got := Env(strings.Fields(environ)); strings.Join(got, " ") != want {
			t.Errorf("%s: %q", environ, got)
		}
	}
}

func TestEnvPaths(t *testing.T) {
	got := EnvPaths([]string{"SSL_CERT_DIR=/a::/b", "NODE_EXTRA_CA_CERTS=/c:d.pem", "PIP_CERT=relative", "EDITOR=/bin/vi"})
	want := []EnvPath{{"SSL_CERT_DIR", "/a"}, {"SSL_CERT_DIR", "/b"}, {"NODE_EXTRA_CA_CERTS", "/c:d.pem"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
