package nsbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const dummyKey = "sk-dummy-0123456789abcdef"

func TestBadNetwork(t *testing.T) {
	good := Secret{Name: "KEY", Key: dummyKey, URLVar: "URL", Upstream: "https://api.test"}
	secret := func(edit func(*Secret), more ...Secret) Network {
		s := good
		edit(&s)
		return Network{Mode: NetAllow, Secrets: append(more, s)}
	}
	for want, network := range map[string]Network{
		"unknown network mode":     {Mode: 9},
		"need the network mode":    {Mode: NetHost, Allow: []string{"api.test"}},
		"a secret needs a network": {Secrets: []Secret{good}},
		"ports need a network":     {PublishAll: true},
		"bad port 0":               {Mode: NetAllow, HostPorts: []int{0}},
		"below 1024":               {Mode: NetAllow, Publish: []int{80}},
		"bad variable name":        secret(func(s *Secret) { s.URLVar = "" }),
		"has no key":               secret(func(s *Secret) { s.Key = "" }),
		"a line end":               secret(func(s *Secret) { s.Key += "\r\nHost: other.test" }),
		"used twice":               secret(func(*Secret) {}, good),
		"not their upstream":       secret(func(s *Secret) { s.Name, s.Upstream = "OTHER", "https://other.test" }, good),
		"not an http or https URL": secret(func(s *Secret) { s.Upstream = "api.test" }),
		"has a user, a query":      secret(func(s *Secret) { s.Upstream += "?key=" + dummyKey }),
	} {
		_, err := newNetwork(&Spec{Network: network})
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, dummyKey) {
			t.Errorf("got %q, want %q and no key", text, want)
		}
	}
}

func TestEnvironmentHasNoCopyOfAKey(t *testing.T) {
	spec := &Spec{
		Env:     []string{"KEY=" + dummyKey, "HEADERS=x-api-key: " + dummyKey, "Https_Proxy=http://proxy.test", "OTHER=kept"},
		Network: Network{Mode: NetAllow, Secrets: []Secret{{Name: "KEY", Key: dummyKey, URLVar: "URL", Upstream: "https://api.test/v1"}}},
	}
	n, err := newNetwork(spec)
	if err != nil {
		t.Fatal(err)
	}
	defer n.close()
	slices.Sort(spec.Env)
	placeholder := strings.TrimPrefix(spec.Env[1], "KEY=")
	want := []string{"HEADERS=x-api-key: " + placeholder, "KEY=" + placeholder, "OTHER=kept", "URL=http://127.0.0.1:800/v1"}
	if !slices.Equal(spec.Env, want) || strings.Contains(placeholder, dummyKey) {
		t.Errorf("got %q", spec.Env)
	}
}
