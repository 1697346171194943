package allowlist

import (
	"slices"
	"strings"
	"testing"
)

func TestEnv(t *testing.T) {
	for _, c := range []struct{ environ, extra, want string }{
		{"TERM=x AWS_SECRET_ACCESS_KEY=k LC_TIME=C https_proxy=p SSH_AUTH_SOCK=s PATH=/x LD_PRELOAD=l LANG", "", "TERM=x LC_TIME=C https_proxy=p"},
		{"AWS_A=1 AWS=2 XAWS_B=3 FOO=a=b FOOD=4", "AWS_* FOO", "AWS_A=1 FOO=a=b"},
		{"GOPROXY=https://u:p@h PIP_INDEX_URL=https://h/simple", "", "PIP_INDEX_URL=https://h/simple"},
		{"GOPROXY=https://u:p@h", "GOPROXY", "GOPROXY=https://u:p@h"},
	} {
		got, err := Env(strings.Fields(c.environ), strings.Fields(c.extra)...)
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s with %q: %q, %v", c.environ, c.extra, got, err)
		}
	}
	for _, bad := range []string{"", "*", "*_KEY", "A*B", "A=1", "A B"} {
		if _, err := Env(nil, bad); err == nil {
			t.Errorf("accepted %q", bad)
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
