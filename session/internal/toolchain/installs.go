package toolchain

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// BoxPrefix, in the box's home, takes what `go install`, `pip install --user` and the like
// would put in a folder that is read-only in the box.
const BoxPrefix = "/.local/nsbox"

// An install is a tool's folder whose layout is known. Those that look like a
// Unix prefix (nvm, npm, conda, pipx, SDKs) need no entry: see showPrefix.
type install struct {
	name     string
	dirs     []string // where it is, in the home unless absolute
	variable string   // the caller's variable that moves it
	export   bool     // set that variable in the box; otherwise the tool keeps its cache in the box's home
	bin      string   // a subfolder that may also hold the user's own files, so only its programs are shown
	show     string   // the parts that are safe to show, with spaces between them; "." is all of it
	versions string   // the installed versions in those parts, whose settings are covered
	secrets  string   // settings in those parts, which lose their credentials
	settings []string // files in the home that choose a version
	signs    string   // files by which a project uses it, even if PATH does not lead there
	with     string   // another install that it runs
	redirect string   // as VARIABLE=PATH: makes the tool install programs at that path in BoxPrefix

	// In allowlist mode:
	serves []string // if not nil, only programs whose names start with one of these need the install
	runs   []string // names that it looks for on PATH
}

const (
	// rbenvParts are the parts of rbenv, and of the version managers that were forked from it.
	rbenvParts = "bin libexec shims plugins completions version versions"
	// environments are the installs of asdf and mise that can hold settings.
	environments = "installs/node*/* installs/python/* installs/ruby/* installs/maven/* installs/*conda*/*"
)

// MiseSigns are the files by which a project uses mise.
const MiseSigns = "mise.toml .mise.toml"

var installs = []install{
	{name: "cargo", dirs: []string{".cargo"}, variable: "CARGO_HOME", bin: "bin", show: "env", with: "rustup",
		redirect: "CARGO_INSTALL_ROOT=", serves: []string{"cargo", "rust"}, runs: []string{"rustc", "cc"}},
	{name: "rustup", dirs: []string{".rustup"}, variable: "RUSTUP_HOME", export: true, show: "toolchains settings.toml"},
	{name: "go", dirs: []string{"go/bin"}, variable: "GOBIN", bin: ".", redirect: "GOBIN=/bin", serves: []string{}},
	{name: "pyenv", dirs: []string{".pyenv"}, variable: "PYENV_ROOT", export: true, show: rbenvParts + " pyenv.d", versions: "versions/*"},
	{name: "rbenv", dirs: []string{".rbenv"}, variable: "RBENV_ROOT", export: true, show: rbenvParts + " rbenv.d", versions: "versions/*"},
	{name: "nodenv", dirs: []string{".nodenv"}, variable: "NODENV_ROOT", export: true, show: rbenvParts + " nodenv.d", versions: "versions/*"},
	{name: "asdf", dirs: []string{".asdf"}, variable: "ASDF_DATA_DIR", export: true,
		show:     "bin lib shims installs plugins completions defaults version.txt help.txt asdf.sh asdf.fish",
		versions: environments, settings: []string{".tool-versions", ".asdfrc"}, runs: []string{"asdf"}},
	{name: "mise", dirs: []string{".local/share/mise"}, variable: "MISE_DATA_DIR", export: true, show: "installs shims plugins bin",
		versions: environments, settings: []string{".tool-versions"}, signs: MiseSigns},
	{name: "fnm", dirs: []string{".local/share/fnm", ".fnm"}, variable: "FNM_DIR", export: true, bin: ".", show: "node-versions aliases",
		versions: "node-versions/*/installation"},
	{name: "volta", dirs: []string{".volta"}, variable: "VOLTA_HOME", export: true, show: "bin tools layout.v*", versions: "tools/image/node/*"},
	{name: "bun", dirs: []string{".bun"}, variable: "BUN_INSTALL", bin: "bin", show: "install/global/node_modules", serves: []string{}},
	{name: "deno", dirs: []string{".deno"}, variable: "DENO_INSTALL", bin: "bin", show: "env", serves: []string{}},
	{name: "pnpm", dirs: []string{".local/share/pnpm"}, variable: "PNPM_HOME", bin: ".",
		show: "bin global .tools nodejs store/*/links", versions: "nodejs/*"},
	{name: ".NET", dirs: []string{".dotnet"}, bin: ".", show: "host sdk sdk-manifests shared packs templates metadata tools"},
	{name: "Claude Code", dirs: []string{".local/share/claude/versions"}, show: "."},
	{name: "Claude Code", dirs: []string{".claude/local"}, show: ".", runs: []string{"node"}},
	{name: "Cursor", dirs: []string{".local/share/cursor-agent/versions"}, show: "."},
	{name: "Nix", dirs: []string{"/nix/store", "/gnu/store"}, show: "."},
	{name: "Homebrew", dirs: []string{"/home/linuxbrew/.linuxbrew", ".linuxbrew", "/opt/homebrew"}, variable: "HOMEBREW_PREFIX", export: true,
		show:    "bin sbin lib opt Cellar include share Homebrew etc/openssl@3/cert.pem etc/ca-certificates",
		secrets: "lib/node_modules/npm/npmrc opt/maven/libexec/conf/settings.xml"},
}

// AgentInstall is a folder that holds an agent and nothing of the user's. It
// is shown whole when a program leads there.
type AgentInstall struct {
	Name string
	Dir  string   // relative to the home
	Runs []string // names that it looks for on PATH
}

// root is a place where an install may be.
type root struct {
	dir string
	*install
}

// installRoots returns every place where an install may be. The place that a variable
// names comes before the default one.
func (t *Tools) installRoots() []root {
	if t.roots != nil {
		return t.roots
	}
	t.roots = make([]root, 0, 2*len(installs))
	for _, a := range t.host.Agents {
		t.roots = append(t.roots, root{filepath.Join(t.home, a.Dir), &install{name: a.Name, show: ".", runs: a.Runs}})
	}
	for i := range installs {
		in := &installs[i]
		if dir := t.host.Getenv(in.variable); in.variable != "" && filepath.IsAbs(dir) {
			t.roots = append(t.roots, root{filepath.Clean(dir), in})
		}
		for _, dir := range in.dirs {
			if !filepath.IsAbs(dir) {
				dir = t.home + "/" + dir
			}
			t.roots = append(t.roots, root{dir, in})
		}
	}
	return t.roots
}

// installOf returns the innermost known install that holds a path.
func (t *Tools) installOf(path string) (found root) {
	inRealHome := path
	if t.home != t.host.Home && hostpath.Within(t.host.Home, path) {
		inRealHome = t.home + path[len(t.host.Home):]
	}
	for _, r := range t.installRoots() {
		if len(r.dir) > len(found.dir) && (hostpath.Within(r.dir, path) || hostpath.Within(r.dir, inRealHome)) && !t.IsBroad(r.dir) {
			found = r
		}
	}
	return found
}

// owns reports whether, in allowlist mode, a program needs the install around it.
func (in *install) owns(name string) bool {
	return in.serves == nil || slices.ContainsFunc(in.serves, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// showInstall shows the safe parts of a known install, and sets the variables that it needs.
// It returns false if the install does not exist or may not be shown.
func (t *Tools) showInstall(r root) bool {
	p, err := t.host.Resolver.Resolve(r.dir)
	if err != nil || t.writable(p.Real) || t.IsBroad(p.Real) || t.offLimits(p) {
		return false
	}
	if !t.first("install", p.Real) {
		return true
	}
	reason := "part of " + r.name
	if t.programs == nil || r.serves == nil { // otherwise its bin folder would bring programs that are not allowed
		t.showParts(p.Real, r.install, reason)
	}
	if r.export && t.first("export", r.variable) {
		t.env = append(t.env, r.variable+"="+p.Real)
		t.showLinks(p, reason) // shims have the folder's path in them, links included
	}
	if name, part, ok := strings.Cut(r.redirect, "="); ok && t.programs == nil && t.first("export", name) {
		t.env = append(t.env, name+"="+t.host.BoxHome+BoxPrefix+part)
		t.redirected = true
	}
	for _, name := range r.settings {
		t.showSettings(name, reason)
	}
	for _, other := range t.installRoots() {
		if other.name == r.with && t.showInstall(other) {
			break
		}
	}
	for _, name := range r.runs {
		t.allowHelper(name)
	}
	return true
}

func (t *Tools) showParts(dir string, in *install, reason string) {
	if in.bin != "" {
		if bin, err := t.host.Resolver.Resolve(filepath.Join(dir, in.bin)); err == nil && t.showPrograms(bin, reason, false) {
			t.showLinks(bin, reason)
			t.exec = append(t.exec, bin.Real)
		}
	}
	for part := range strings.FieldsSeq(in.show) {
		for _, path := range glob(dir, part) {
			t.showPackage(path, reason)
		}
	}
	t.coverEach(dir, strings.Fields(in.versions)...)
	t.filterSettings(dir, strings.Fields(in.secrets)...)
}
