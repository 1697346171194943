package toolchain

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// A prefix that has one of these holds a single tool and nothing of the user's:
// a virtual environment, conda, Go, a JDK, Maven, the Google Cloud CLI.
var wholePrefixSigns = []string{"pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jrt-fs.jar", "bin/m2.conf", "lib/googlecloudsdk"}

// These show that someone made a virtual environment in a folder of their work.
var projectSigns = []string{".git", ".env", "pyproject.toml", "requirements.txt"}

// prefixSecrets are the settings that tools keep inside their prefix.
var prefixSecrets = []string{"etc/npmrc", "pip.conf", ".condarc", "conda-meta/state", "conf/settings.xml"}

// prefixOf returns the parent of a folder with a name like bin, or "".
func prefixOf(dir string) string {
	if slices.Contains([]string{"bin", "sbin", "condabin"}, filepath.Base(dir)) {
		return filepath.Dir(dir)
	}
	return ""
}

// showPrefix shows what the programs in prefix/bin load. Of a prefix that it
// does not recognise, that is the code folders only: tools keep their logins
// beside them.
func (t *Tools) showPrefix(prefix, reason string) {
	if prefix == "" || t.visible(prefix) || !t.first("prefix", prefix) {
		return
	}
	if prefix == t.home+"/.local" || prefix == "/usr/local" {
		t.show(prefix+"/lib", reason) // pip and npm install there
		t.filterSettings(prefix, "lib/node_modules/npm/npmrc")
		return
	}
	if t.broad(prefix) || t.host.Resolver.HoldsWritable(prefix) && !t.exists(prefix+"/conda-meta") {
		return
	}
	if !t.exists(prefix + "/lib") {
		t.showPackage(prefix+"/libexec", reason)
		return
	}
	// Node's own prefix is one tool too, but its bin folder takes every global package.
	has := func(name string) bool { return t.exists(prefix + "/" + name) }
	whole := t.programs == nil && has("include/node") || slices.ContainsFunc(wholePrefixSigns, has)
	venv := has("pyvenv.cfg")
	holdsWork := venv && slices.ContainsFunc(projectSigns, has)
	if whole && !holdsWork && t.showPackage(prefix, reason) {
		t.filterSettings(prefix, prefixSecrets...)
	} else {
		for _, part := range []string{"lib", "lib64", "include", "share", "pyvenv.cfg"} {
			t.show(prefix+"/"+part, reason)
		}
		t.showPackage(prefix+"/libexec", reason)
	}
	if venv {
		t.showPackage(prefix+"/bin", reason)
		t.showLinked(prefix+"/bin/python", reason)
	}
	t.filterSettings(prefix, "lib/node_modules/npm/npmrc")
}

// showPackage shows a folder whose programs may run under --strict-exec.
func (t *Tools) showPackage(dir, reason string) bool {
	if !t.show(dir, reason) {
		return false
	}
	t.exec = append(t.exec, dir)
	return true
}

// showLinked shows the program that a link leads to. A link to anything else
// shows nothing.
func (t *Tools) showLinked(link, reason string) {
	if p, ok := t.program(link); ok {
		t.showProgram(link, p, reason)
		t.showLinks(p, reason)
	}
}

// program resolves a path to an executable file that no box can have written.
func (t *Tools) program(path string) (hostpath.Path, bool) {
	p, err := t.host.Resolver.Resolve(path)
	executable := err == nil && p.Mode.IsRegular() && p.Mode&0o111 != 0
	return p, executable && !t.writable(p.Real) && !t.offLimits(p)
}

// showProgram shows the program p, which path leads to, and its package, but
// not the links that lead to it.
func (t *Tools) showProgram(path string, p hostpath.Path, reason string) {
	if name := t.systemName(p); name != "" {
		t.allowHelper(name)
	}
	for _, spelling := range []string{path, p.Real} {
		if r := t.installOf(spelling); r.install != nil && (t.programs == nil || r.owns(filepath.Base(path))) {
			t.showInstall(r)
		}
	}
	dir := filepath.Dir(p.Real)
	if prefix, _, ok := strings.Cut(p.Real, "/node_modules/"); ok {
		// The outermost one also has the dependencies that npm hoisted.
		t.showPackage(prefix+"/node_modules", reason)
		t.filterSettings(prefix, "node_modules/npm/npmrc")
	} else if prefix := prefixOf(dir); prefix != "" {
		t.showPrefix(prefix, reason)
	} else if isApplication(dir) && !t.host.Resolver.HoldsWritable(dir) {
		t.showPackage(dir, reason)
	}
	t.bind(p, reason)
}

// isApplication reports whether a program's folder is its own, by where it is.
// In the home it could as well be the user's documents.
func isApplication(dir string) bool {
	return strings.HasPrefix(dir, "/opt/") || strings.HasPrefix(dir, "/var/opt/") || strings.HasPrefix(dir, "/usr/local/")
}
