package allowlist

import (
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/mounts/hint"
)

func TestHostsMatch(t *testing.T) {
	hosts, err := ParseHosts([]string{
		" Example.COM.\r", "*.wild.test", "in.wild.test:443", "db.test:5432", "*.db.test:22", "192.0.2.7:22", "[2001:DB8:0::7]:22", "2001:db8::8", "@npm",
	})
	if err != nil {
		t.Fatal(err)
	}
	for asked, want := range map[string]string{
		"example.com:443": "Example.COM.", "EXAMPLE.com.:80": "Example.COM.", "example.com:22": "", "a.example.com": "", "anexample.com": "",
		"a.wild.test": "*.wild.test", "a.b.wild.test:80": "*.wild.test", "wild.test": "", "awild.test": "", "a.wild.test.evil.test": "",
		"in.wild.test:443": "in.wild.test:443", "in.wild.test:80": "*.wild.test",
		"db.test": "db.test:5432", "db.test:443": "", "a.db.test:22": "*.db.test:22",
		"192.0.2.7:22": "192.0.2.7:22", "[::ffff:192.0.2.7]:22": "192.0.2.7:22", "192.0.2.7:80": "",
		"[2001:db8::7]:22": "[2001:DB8:0::7]:22", "[2001:db8::8]:443": "2001:db8::8", "registry.npmjs.org": "@npm",
	} {
		host, port, err := SplitHost(asked)
		if rule, ok := hosts.Match(host, port); err != nil || ok != (want != "") || rule.Entry != want {
			t.Errorf("%s: got %q, %v; want %q", asked, rule.Entry, err, want)
		}
	}
	if got := hosts.Ports("in.wild.test"); !slices.Equal(got, []int{80, 443}) {
		t.Errorf("ports: %v", got)
	}
}

func TestBadHosts(t *testing.T) {
	for entry, want := range map[string]string{
		"": "1 to 63", "a..test": "1 to 63", strings.Repeat("a", 64): "1 to 63", strings.Repeat("a.", 130): "253",
		"*": "wildcard", "a.*.test": "wildcard", "*a.test": "wildcard", "*.192.0.2.7": "no wildcard",
		"https://a.test": "URL", "10.0.0.0/8": "range", "a.test:0": "port", "a.test:65536": "port", "a.test:": "port",
		"a.test,b.test": "','", "a\nb": `'\n'`, "bücher.test": "xn--", "127.1": "whole address", "0x7f000001": "whole address",
		"0.0.0.0": "one machine", "fe80::1%lo": "one machine", "@nmp": "@npm",
	} {
		_, err := ParseHosts([]string{entry})
		if err == nil || !strings.Contains(hint.Text(err), want) || strings.Count(hint.Text(err), "\n") != 1 || !strings.Contains(hint.Text(err), "\nhint: ") {
			t.Errorf("%q: got %v, want %q", entry, err, want)
		}
	}
	if _, err := ParseHosts(slices.Repeat([]string{"a.test"}, maxHostRules+1)); err == nil {
		t.Error("no limit")
	}
}

func TestHostSets(t *testing.T) {
	for _, name := range HostSets() {
		if hosts, err := ParseHosts([]string{name}); err != nil || len(hosts) == 0 {
			t.Errorf("%s: %v, %v", name, hosts, err)
		}
	}
}

// FuzzHostEntry checks that the entry we suggest is safe to paste, and works.
func FuzzHostEntry(f *testing.F) {
	for _, s := range []string{"a.test", "A.test.:22", "[::1]:22", "::1", "192.0.2.7:443", "*.a.test"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		_, _ = ParseHosts([]string{s})
		host, port, err := SplitHost(s)
		if err != nil {
			return
		}
		hosts, err := ParseHosts([]string{HostEntry(host, port)})
		if _, ok := hosts.Match(host, port); err != nil || !ok || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_:") != "" {
			t.Errorf("%q gave %q: %v", s, host, err)
		}
	})
}
