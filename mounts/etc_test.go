//go:build linux

package mounts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes a folder with these files. Content that starts with "->" makes a link.
func tree(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, ok := strings.CutPrefix(content, "->"); ok {
			check(t, os.Symlink(target, name))
		} else {
			check(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
	return dir
}

func TestEtcPicks(t *testing.T) {
	dir := tree(t, map[string]string{
		"passwd": "", "shadow": "", "ssl/certs/ca": "", "ssl/private/key": "", "ssh/ssh_host_rsa_key": "", "python3.13/site": "",
		"localtime": "->../usr/share/zoneinfo/UTC", "resolv.conf": "->/run/resolv.conf",
	})
	want := []Mount{
		{Source: dir + "/passwd", Target: "/etc/passwd", Optional: true},
		{Source: dir + "/resolv.conf", Target: "/etc/resolv.conf", Optional: true},
		{Source: dir + "/ssl/certs", Target: "/etc/ssl/certs", Optional: true},
		Symlink("../usr/share/zoneinfo/UTC", "/etc/localtime"),
		{Source: dir + "/python3.13", Target: "/etc/python3.13", Optional: true},
	}
	if got := etc(dir); !slices.Equal(got, want) {
		t.Fatalf("got %+v", got)
	}
}

func TestSSHIncludes(t *testing.T) {
	for config, want := range map[string][]string{
		"Include a b\r\n\n\tinclude=c":       {"a", "b", "c"},
		"INCLUDE = \"a b\" 'c'":              {"a b", "c"},
		"Include a=b # ssh_host_rsa_key":     {"a=b"},
		"# Include a\n  #Include b\nInclude": nil,
		"Host include\nIncludes a":           nil,
	} {
		if got := sshIncludes(config); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", config, got, want)
		}
	}
}

func TestSSHConfigIsCopiedOnce(t *testing.T) {
	const top = "Include /etc/ssh/conf.d/*.conf missing /usr/share/x ../../outside"
	dir := tree(t, map[string]string{
		"outside": "", "etc/ssh/ssh_config": top, "etc/ssh/conf.d/a.conf": "Include ssh_config", "etc/ssh/conf.d/other": "",
	})
	want := []Mount{File("/etc/ssh/ssh_config", top), File("/etc/ssh/conf.d/a.conf", "Include ssh_config")}
	if got := sshConfig(dir + "/etc"); !slices.Equal(got, want) {
		t.Fatalf("got %+v", got)
	}
}

func FuzzSSHIncludes(f *testing.F) {
	f.Add("Include = \"a b\" c # d\r\n")
	f.Fuzz(func(t *testing.T, config string) {
		for _, pattern := range sshIncludes(config) {
			if pattern == "" || strings.Contains(pattern, "\n") || !strings.Contains(config, pattern) {
				t.Fatalf("got the pattern %q", pattern)
			}
		}
	})
}
