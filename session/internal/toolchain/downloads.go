package toolchain

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// A download is a folder into which a tool fetches programs, each to a subfolder. The subfolders
// are shown one by one, so that the tool can still fetch other programs in the box.
type download struct {
	name      string
	base, xdg string // a folder in the home, and the XDG variable that moves it
	dir       string // where the download is in base
	variable  string // the variable that moves all of it
	marker    string // a name in each finished subfolder; Playwright also keeps browser profiles in the folder
	signs     string // a project that has one of these files uses it
	always    bool   // outside allowlist mode it needs no sign
}

var downloads = []download{
	// Uv deletes a virtual environment whose Python is missing, wherever in the project it is.
	{name: "uv", base: ".local/share", dir: "uv/python", xdg: "XDG_DATA_HOME", variable: "UV_PYTHON_INSTALL_DIR", marker: "bin",
		signs: ".venv pyproject.toml .python-version", always: true},
	{name: "Playwright", base: ".cache", dir: "ms-playwright", xdg: "XDG_CACHE_HOME", variable: "PLAYWRIGHT_BROWSERS_PATH", marker: "INSTALLATION_COMPLETE",
		signs: "node_modules/playwright-core node_modules/playwright node_modules/@playwright .venv/bin/playwright playwright.config.ts playwright.config.js"},
}

// ShowDownloads shows the interpreters and browsers that tools have fetched. Has reports whether the
// project has one of some files. A box can make those files, but cannot choose a path with them.
func (t *Tools) ShowDownloads(has func(names string) bool) {
	for _, r := range t.installRoots() {
		if r.signs != "" && t.programs == nil && t.exists(r.dir) && has(r.signs) {
			t.showInstall(r)
		}
	}
	for _, d := range downloads {
		dir := t.host.Getenv(d.variable)
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(t.place(d.xdg, d.base), d.dir)
		}
		p, err := t.host.Resolver.Resolve(dir)
		if err != nil || t.writable(p.Real) {
			continue
		}
		if always := d.always && t.programs == nil; !always && !has(d.signs) {
			continue
		}
		entries, _ := os.ReadDir(p.Real) // what cannot be listed cannot be used outside either
		shown := false
		for _, e := range entries {
			if one := dir + "/" + e.Name(); t.exists(one+"/"+d.marker) && t.show(one, "fetched by "+d.name) {
				shown = true
				t.coverSettings(one)
			}
		}
		if shown && dir != filepath.Join(t.host.BoxHome, d.base, d.dir) {
			t.env = append(t.env, d.variable+"="+dir)
		}
	}
}

// ShowManaged shows the version manager that has installed a program, if one has. It is safe even
// if a box chose the path, since only the known parts of a known install come into view.
func (t *Tools) ShowManaged(path, reason string) {
	if r := t.installOf(filepath.Clean(path)); r.install != nil && t.programs == nil && t.exists(path) && t.showInstall(r) {
		if p, err := t.host.Resolver.Resolve(path); err == nil && t.visible(p.Real) {
			t.showLinks(p, reason)
		}
	}
}

// MiseTrust returns the folders in and above a project whose mise config the user trusts.
// Mise records each as a link in one folder. The box does not get that folder, since it
// also names the user's other projects.
func (h *hostFiles) MiseTrust(project string) (trusted []string) {
	state := cmp.Or(h.host.Getenv("MISE_STATE_DIR"), h.place("XDG_STATE_HOME", ".local/state")+"/mise")
	entries, _ := os.ReadDir(state + "/trusted-configs") // without it nothing is trusted
	paths := filepath.SplitList(h.host.Getenv("MISE_TRUSTED_CONFIG_PATHS"))
	for _, e := range entries {
		if path, err := os.Readlink(state + "/trusted-configs/" + e.Name()); err == nil && hostpath.Within(project, path) {
			paths = append(paths, path)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !hostpath.Overlap(project, path) || strings.Contains(path, ":") })
}
