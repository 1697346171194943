package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// maxSearchedSize bounds the folders that are searched for links. It is compared with the size that
// stat gives for the folder, and stands for some 500 names, which take 0.2 ms to list.
const maxSearchedSize = 16 << 10

// ShowPath shows what the caller's PATH leads to, beyond /usr. Entries that
// cannot be shown safely are left out of the box's PATH.
func (t *Tools) ShowPath() {
	for _, entry := range t.pathEntries() {
		if dir := t.showEntry(entry); dir != "" && !slices.Contains(t.path, dir) {
			t.addFnmLink(entry, dir)
			t.path = append(t.path, dir)
		}
	}
	if !slices.Contains(t.path, usrBin) {
		t.path = append(t.path, usrBin)
	}
	t.filterSettings("/usr", "etc/npmrc", "local/etc/npmrc")
}

// addFnmLink lets fnm use work in the box. Fnm switches to another version of Node by replacing a
// link on PATH, so the box gets such a link of its own. Dir is the entry's path in the box.
func (t *Tools) addFnmLink(entry, dir string) {
	const variable, link = "FNM_MULTISHELL_PATH", "/tmp/fnm_multishell"
	if own := t.host.Getenv(variable); own != "" && entry == own+"/bin" {
		t.mounts = append(t.mounts, Mount{mounts.Mount{Kind: mounts.KindSymlink, Source: filepath.Dir(dir), Target: link}, "fnm turns it"})
		t.path, t.env = append(t.path, link+"/bin"), append(t.env, variable+"="+link)
	}
}

// showEntry shows one entry of PATH. It returns the entry's path in the box, or "" if the box lacks it.
func (t *Tools) showEntry(entry string) string {
	p, err := t.host.Resolver.Resolve(entry)
	if err != nil || !p.Mode.IsDir() {
		return ""
	}
	reason := "PATH has " + entry
	switch {
	case t.writable(p.Real): // it is in the project or the like, which this package does not mount
	case t.showKnown(entry, p):
	case t.visible(p.Real):
		if p.Real == "/usr/local/bin" {
			t.showLinksIn(p.Real)
		}
	case t.host.Resolver.HoldsWritable(p.Real) || !t.mountable(p):
		return ""
	default:
		prefix := prefixOf(p.Real)
		t.showPrefix(prefix, reason)
		if !isApplication(p.Real) {
			t.showPrograms(p, reason, true)
		} else if t.bind(p, reason) {
			t.coverSettings(p.Real)
		}
		personal := prefix == t.home || prefix == t.home+"/.local"
		if personal || p.Size <= maxSearchedSize && (prefix == "" || !t.visible(prefix)) {
			t.showLinksIn(p.Real)
		}
	}
	// If the box lacks a link on the way, it gets the real path. Fnm's links, for
	// example, are in /run and differ in each shell.
	if slices.ContainsFunc(p.Links, func(link mounts.Mount) bool { return !t.visible(link.Target) }) {
		if strings.Contains(p.Real, ":") {
			return ""
		}
		return p.Real
	}
	return entry
}

// showKnown shows the install that holds a folder, and reports whether that
// made the folder visible.
func (t *Tools) showKnown(entry string, p hostpath.Path) bool {
	r := t.installOf(p.Real)
	if r.install == nil {
		r = t.installOf(entry)
	}
	return r.install != nil && t.showInstall(r) && t.hasPrograms(p.Real)
}

// showLinksIn shows the programs that the links in a folder lead to.
func (t *Tools) showLinksIn(dir string) {
	entries, _ := os.ReadDir(dir) // a folder that cannot be listed still runs its files
	for _, e := range entries {
		if e.Type() == fs.ModeSymlink {
			link := dir + "/" + e.Name()
			t.showLinked(link, "the link "+link+" leads there")
		}
	}
}

// ShowData shows ~/.terminfo, and the CA certificates and terminal descriptions that env names.
func (t *Tools) ShowData(env []string) {
	t.showSettings(".terminfo", "describes your terminal")
	for _, named := range allowlist.EnvPaths(env) {
		reason := "$" + named.Variable
		if t.show(named.Path, reason) {
			continue
		}
		// Companies keep their CA in /etc, beside folders of private keys.
		p, err := t.host.Resolver.Resolve(named.Path)
		if err == nil && hostpath.Within("/etc", p.Real) && (p.Mode.IsRegular() || strings.Contains(filepath.Base(p.Real), "cert")) {
			t.mounts = append(t.mounts, Mount{mounts.Mount{Source: p.Real, Target: p.Real, NoFollow: true}, reason})
			t.showLinks(p, reason)
		}
	}
}
