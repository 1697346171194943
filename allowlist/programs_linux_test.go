package allowlist

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/mounts"
)

// fakeSystem makes "path", "path -> link" and "path = content" entries.
func fakeSystem(t testing.TB, entries ...string) string {
	root := t.TempDir()
	for _, e := range entries {
		name, link, isLink := strings.Cut(e, " -> ")
		name, content, _ := strings.Cut(name, " = ")
		err := os.MkdirAll(filepath.Dir(root+name), 0o755)
		if isLink {
			err = errors.Join(err, os.Symlink(link, root+name))
		} else {
			err = errors.Join(err, os.WriteFile(root+name, []byte(content), 0o755))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func describeMounts(list []mounts.Mount) string {
	var lines []string
	for _, m := range list {
		switch {
		case m.Target == "/bin" || m.Target == binDir:
		case m.Kind == mounts.KindSymlink:
			lines = append(lines, m.Target+"->"+m.Source)
		case m.Source != m.Target:
			lines = append(lines, m.Target+"="+m.Source)
		default:
			lines = append(lines, m.Target)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, " ")
}

func TestPrograms(t *testing.T) {
	for _, c := range []struct {
		name, add, want, missing string
		tree                     []string
	}{
		{"sibling and multi-call", "sh ls ls", "/usr/bin/ls=/usr/bin/busybox /usr/bin/sh=/usr/bin/dash", "[]",
			[]string{"/bin -> usr/bin", "/usr/bin/sh -> dash", "/usr/bin/dash", "/usr/bin/ls -> /bin/busybox", "/usr/bin/busybox", "/usr/src/x"}},
		{"alternative that is a script", "which", "/usr/bin/sh /usr/bin/which=/usr/bin/which.d", "[]",
			[]string{"/usr/bin/which -> /etc/alternatives/which", "/etc/alternatives/which -> /usr/bin/which.d", "/usr/bin/which.d = #! /bin/sh", "/usr/bin/sh"}},
		{"package by real path", "npm", "/usr/bin/env /usr/bin/node /usr/bin/npm->/usr/share/nodejs/npm/cli.js /usr/share/nodejs", "[]",
			[]string{"/usr/bin/npm -> ../share/nodejs/npm/cli.js", "/usr/share/nodejs/npm/cli.js = #!/usr/bin/env -S node -x", "/usr/bin/env", "/usr/bin/node"}},
		{"unmerged", "cat ip", "/usr/bin/cat=/bin/cat /usr/bin/ip=/sbin/ip", "[]", []string{"/bin/cat", "/sbin/ip"}},
		{"Arch", "git", "/usr/bin/git /usr/lib /usr/lib64->lib", "[]", []string{"/usr/lib64 -> lib", "/usr/lib/git-core/git", "/usr/bin/git"}},
		{"Fedora", "git gcc", "/usr/bin/as /usr/bin/gcc /usr/bin/git /usr/include /usr/lib64 /usr/libexec/git-core", "[{ld gcc}]",
			[]string{"/usr/lib64/x", "/usr/libexec/git-core/x", "/usr/libexec/other/x", "/usr/include/x", "/usr/bin/git", "/usr/bin/gcc", "/usr/bin/as"}},
		{"missing", "none loop dir out s", "/usr/bin/s", "[{none none} {loop loop} {dir dir} {out out} {/opt/py s}]",
			[]string{"/usr/bin/loop -> loop", "/usr/bin/dir/x", "/usr/bin/out -> /home/u/x", "/home/u/x", "/usr/bin/s = #!/opt/py"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := Programs{root: fakeSystem(t, c.tree...)}
			missing, err := p.Add(strings.Fields(c.add)...)
			if err != nil || fmt.Sprint(missing) != c.missing {
				t.Errorf("missing %v, %v; want %s", missing, err, c.missing)
			}
			base := []mounts.Mount{mounts.ReadOnly("/usr", "/usr"), mounts.ReadOnly("/sbin", "/sbin")}
			if got := describeMounts(p.Mounts(base)); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestProgramNames(t *testing.T) {
	for _, name := range []string{"", "..", "/usr/bin/ls", "../sbin/ip", "a\x00", strings.Repeat("a", 256)} {
		var p Programs
		if _, err := p.Add("ls", name); err == nil || len(p.bin) > 0 || p.Link(name, "/opt/x") == nil {
			t.Errorf("accepted %q", name)
		}
	}
}

func TestLinkReplaces(t *testing.T) {
	p := Programs{root: fakeSystem(t, "/usr/bin/node")}
	_, err := p.Add("node")
	if err := errors.Join(err, p.Link("node", "/opt/node")); err != nil {
		t.Fatal(err)
	}
	if got := describeMounts(p.Mounts(nil)); got != "/usr/bin/node->/opt/node" {
		t.Error(got)
	}
}

func TestExecutables(t *testing.T) {
	p := Programs{root: fakeSystem(t, "/usr/bin/git = #!/bin/sh", "/usr/bin/sh", "/usr/bin/curl", "/usr/lib/git-core/x")}
	if _, err := p.Add("git"); err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(p.Executables(), " "); got != "/usr/bin/git /usr/bin/sh /usr/lib/git-core" {
		t.Error(got)
	}
}

func BenchmarkPrograms(b *testing.B) {
	entries, err := os.ReadDir(binDir)
	if err != nil {
		b.Fatal(err)
	}
	var all []string
	for _, e := range entries {
		all = append(all, e.Name())
	}
	base := strings.Fields(`bash sh env node rg git diff patch ls cat head tail less grep sed awk find sort uniq wc cut tr tee
		xargs echo printf mkdir rmdir rm cp mv chmod ln readlink realpath touch stat mktemp basename dirname pwd date uname id
		whoami which test [ true false sleep tar gzip du df ps comm paste seq expr`)
	for _, names := range [][]string{base, all[:min(600, len(all))]} {
		b.Run(fmt.Sprint(len(names)), func(b *testing.B) {
			for b.Loop() {
				var p Programs
				if _, err := p.Add(names...); err != nil {
					b.Fatal(err)
				}
				p.Mounts(nil)
			}
		})
	}
}
