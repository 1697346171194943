package toolchain

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// A prefix that has one of these holds a single tool and nothing of the user's:
// a virtual environment, conda, Go, a JDK, Maven, the Google Cloud CLI.
var wholePrefixSigns = []string{"pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jrt-fs.jar", "bin/m2.conf", "lib/googlecloudsdk"}

// A folder that has one of these is a project of the user's.
var projectSigns = []string{".git", ".env", "pyproject.toml", "requirements.txt", "package.json", "Gemfile"}

// prefixOf returns the parent of a folder with a name like bin, or "".
func prefixOf(dir string) string {
	if slices.Contains([]string{"bin", "sbin", "condabin"}, filepath.Base(dir)) {
		return filepath.Dir(dir)
	}
	return ""
}

// showPrefix shows what the programs in prefix/bin load. A prefix that holds a single known tool
// is shown whole. Of any other it shows only folders such as lib, since tools keep their logins
// beside those. If even they may be the user's own source, they become a request.
func (t *Tools) showPrefix(prefix, reason string) {
	if prefix == "" || t.visible(prefix) || !t.first("prefix", prefix) {
		return
	}
	if prefix == t.home+"/.local" || prefix == "/usr/local" {
		t.show(prefix+"/lib", reason) // pip and npm install there
		t.filterSettings(prefix, "lib/node_modules/npm/npmrc")
		if prefix != "/usr/local" && t.programs == nil {
			t.redirectUserInstalls(prefix)
		}
		return
	}
	if t.IsBroad(prefix) || t.host.Resolver.HoldsWritable(prefix) && !t.exists(prefix+"/conda-meta") {
		return
	}
	has := func(name string) bool { return t.exists(prefix + "/" + name) }
	if !has("lib") && !has("libexec") && !has("conda-meta") {
		return
	}
	// Node's prefix is a single tool too. But its bin folder has every global package's
	// programs, which allowlist mode must not bring.
	whole := t.programs == nil && has("include/node") || slices.ContainsFunc(wholePrefixSigns, has)
	venv, holdsWork := has("pyvenv.cfg"), slices.ContainsFunc(projectSigns, has)
	switch {
	case whole && (!venv || !holdsWork) && t.showPackage(prefix, reason):
		t.coverSettings(prefix)
	case whole || !holdsWork && (!has("lib") || isApplication(prefix) || has("include/node") || has("bin/python3") || holdsLibraries(prefix+"/lib")):
		for _, part := range []string{"lib", "lib64", "include", "share", "pyvenv.cfg"} {
			if has("lib") {
				t.show(prefix+"/"+part, reason)
			}
		}
		t.showPackage(prefix+"/libexec", reason)
		t.filterSettings(prefix, "lib/node_modules/npm/npmrc")
	default: // it may be the source of another project
		for _, part := range []string{"lib", "libexec"} {
			if p, err := t.host.Resolver.Resolve(prefix + "/" + part); err == nil && t.mountable(p) {
				t.partials = append(t.partials, Partial{p.Real, reason, true})
			}
		}
	}
	if venv {
		t.showPackage(prefix+"/bin", reason)
		t.showLinked(prefix+"/bin/python", reason)
		if holdsWork {
			t.coverActivation(prefix)
		}
	}
}

// redirectUserInstalls gives pip, pipx and uv a prefix that the box can write, since the user's
// ~/.local is read-only. Python then finds the user's own packages through a .pth file.
func (t *Tools) redirectUserInstalls(local string) {
	own := t.host.BoxHome + BoxPrefix
	t.redirected = true
	t.env = append(t.env, "PYTHONUSERBASE="+own, "UV_TOOL_BIN_DIR="+own+"/bin", "PIPX_BIN_DIR="+own+"/bin")
	for _, dir := range glob(local, "lib/python3*/site-packages") {
		text := "import site; site.addsitedir(" + strconv.Quote(dir) + ")\n"
		t.mounts = append(t.mounts, Mount{mounts.File(own+dir[len(local):]+"/host.pth", text), "leads Python to your own packages"})
	}
}

// holdsLibraries reports whether a lib folder has what only an installer puts there.
func holdsLibraries(lib string) bool {
	return slices.ContainsFunc(list(lib), func(e fs.DirEntry) bool {
		name := e.Name()
		return listed("node_modules ruby perl5 erlang php rustlib pkgconfig gcc clang", name) || strings.HasPrefix(name, "python3.") ||
			listed(".so .a .jar", filepath.Ext(name)) || strings.Contains(name, ".so.")
	})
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
	} else if isApplication(dir) && !t.host.Resolver.HoldsWritable(dir) && t.showPackage(dir, reason) {
		t.coverSettings(dir)
	}
	// The Python of a virtual environment is a link to one elsewhere.
	if venv := prefixOf(filepath.Dir(path)); venv != "" && path != p.Real && t.exists(venv+"/pyvenv.cfg") {
		t.showPrefix(venv, reason)
	}
	t.bind(p, reason)
}

// isApplication reports whether a program's folder lies where each application has its own.
// A folder in the home does not count, since it could as well hold the user's documents.
func isApplication(dir string) bool {
	return strings.HasPrefix(dir, "/opt/") || strings.HasPrefix(dir, "/var/opt/") || strings.HasPrefix(dir, "/usr/local/")
}
