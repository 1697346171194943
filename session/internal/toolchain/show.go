package toolchain

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

const usrBin = "/usr/bin"

// Every box has these from the system, in either mode.
var systemFolders = []string{"/bin", "/sbin", "/lib", "/lib64", usrBin, "/usr/lib", "/usr/lib64", "/etc/alternatives"}

// Nothing in these comes into view for a program's sake.
var privateOnHost = []string{"/run", "/var/run", "/proc", "/sys", "/dev", "/etc"}

// These may hold programs further down, and much else besides.
var broadInHome = []string{".local", ".local/share", ".local/state", ".cache", "Documents", "Desktop", "Downloads"}

// visible reports whether the box sees the host's real path so far.
func (t *Tools) visible(real string) bool {
	if t.programs == nil && hostpath.Within("/usr", real) || hostpath.WithinAny(systemFolders, real) {
		return true
	}
	for ; len(real) > 1; real = real[:strings.LastIndexByte(real, '/')] {
		if t.bound[real] {
			return true
		}
	}
	return false
}

func (t *Tools) writable(real string) bool { return t.host.Resolver.Writable(real) != "" }

// offLimits reports whether a path is private, was reached through a private
// folder, or holds one.
func (t *Tools) offLimits(p hostpath.Path) bool {
	if t.private == nil {
		t.private = slices.Clone(t.host.Private)
		for _, name := range hostpath.Credentials {
			dir := strings.TrimSuffix(t.home, "/") + "/" + name
			t.private = append(t.private, dir)
			if slices.Contains(hostpath.KeyFolders, name) {
				if moved, err := t.host.Resolver.Resolve(dir); err == nil && moved.Real != dir {
					t.private = append(t.private, moved.Real)
				}
			}
		}
	}
	return hostpath.WithinAny(privateOnHost, p.Real) && (t.home == "/" || !hostpath.Within(t.home, p.Real)) ||
		slices.ContainsFunc(t.private, func(dir string) bool { return hostpath.Overlap(dir, p.Real) }) ||
		slices.ContainsFunc(p.Links, func(link mounts.Mount) bool { return hostpath.WithinAny(t.private, link.Target) })
}

// broad reports whether a folder is a place for many things, not one tool's.
func (t *Tools) broad(real string) bool {
	name, inHome := strings.CutPrefix(real, t.home+"/")
	return inHome && slices.Contains(broadInHome, name) || hostpath.Within(real, t.home) || filepath.Dir(real) == "/" ||
		real == "/var/tmp" || real == "/var/lib" || real == "/usr/local"
}

// mountable is the one test that every bind passes.
func (t *Tools) mountable(p hostpath.Path) bool {
	return (p.Mode.IsDir() && !t.broad(p.Real) || p.Mode.IsRegular()) && !t.writable(p.Real) && !t.offLimits(p)
}

// show makes a path visible in both spellings, if it exists and may be shown.
func (t *Tools) show(path, reason string) bool {
	p, err := t.host.Resolver.Resolve(path)
	if err != nil || !t.bind(p, reason) {
		return false
	}
	t.showLinks(p, reason)
	return true
}

func (t *Tools) bind(p hostpath.Path, reason string) bool {
	if t.visible(p.Real) {
		return true
	}
	if !t.mountable(p) {
		return false
	}
	t.bound[p.Real] = true
	t.mounts = append(t.mounts, Mount{mounts.Mount{Source: p.Real, Target: p.Real, NoFollow: true}, reason})
	return true
}

func (t *Tools) showLinks(p hostpath.Path, reason string) {
	for _, link := range p.Links {
		if !t.visible(link.Target) && t.first("link", link.Target) {
			t.mounts = append(t.mounts, Mount{link, reason})
		}
	}
}

func (t *Tools) exists(path string) bool {
	_, err := t.host.Resolver.Resolve(path)
	return err == nil
}

// hideSecrets hides those of the settings files in dir that hold a credential.
// A name may have a * in it.
func (t *Tools) hideSecrets(dir string, names ...string) {
	for _, name := range names {
		files := []string{dir + "/" + name}
		if strings.Contains(name, "*") {
			files, _ = filepath.Glob(hostpath.QuoteGlob(dir) + "/" + name) // the patterns are well-formed
		}
		for _, file := range files {
			p, err := t.host.Resolver.Resolve(file)
			if err == nil && !t.writable(p.Real) && t.first("hide", p.Real) && holdsSecret(p.Real) {
				t.mounts = append(t.mounts, hiddenSecret(p.Real))
			}
		}
	}
}

func hiddenSecret(target string) Mount {
	return Mount{mounts.Mount{Kind: mounts.KindHidden, Target: target}, "may hold a credential"}
}

// holdsSecret errs towards yes, also for a file that it cannot read.
func holdsSecret(real string) bool {
	data, err := hostpath.ReadFile(filepath.Dir(real), filepath.Base(real), 1<<20)
	if err != nil {
		return true
	}
	for line := range bytes.Lines(bytes.ToLower(data)) {
		for _, sign := range []string{"_auth", "token", "password", "secret", "key=", "key =", `_key"`, "[env", "/t/"} {
			if bytes.Contains(line, []byte(sign)) {
				return true
			}
		}
		if _, url, ok := bytes.Cut(line, []byte("://")); ok && bytes.Contains(url, []byte("@")) {
			return true
		}
	}
	return false
}
