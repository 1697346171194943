package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// The reasons of the mounts that cover a part of an install.
const (
	// Filtered is for a copy of settings, which may also lie in /etc.
	Filtered = "without its credentials"
	covered  = "not known to be part of the program"
)

const maxSettingsSize = 1 << 20

const (
	// codeParts is what is safe to show of an environment of conda, Python, Node or Ruby.
	codeParts = `bin sbin condabin lib lib32 lib64 libexec include share man doc docs info ssl shell local
		compiler_compat nvvm targets plugins mkspecs qml translations fonts go pyvenv.cfg _conda .gitignore .lock`
	// codeInEtc is what is safe to show of its etc. Conda's activate.d is not: people export tokens there.
	codeInEtc = "profile.d fish fonts bash_completion.d"
	// settingsFiles come without their credentials, so that a private registry stays chosen.
	settingsFiles = "pip.conf .condarc condarc npmrc gemrc"
)

func listed(list, name string) bool {
	for word := range strings.FieldsSeq(list) {
		if word == name {
			return true
		}
	}
	return false
}

// coverSettings takes the user's settings out of an install that the box has whole.
//
// The tools of conda, Python, Node and Ruby keep settings and tokens in an environment,
// so of one of those all is covered that is not known to be code. Any other install is
// an unpacked download, whose layout may be anything.
func (t *Tools) coverSettings(prefix string) {
	p, err := t.host.Resolver.Resolve(prefix)
	if prefix = p.Real; err != nil || !t.visible(prefix) || t.writable(prefix) || !t.first("cover", prefix) {
		return
	}
	entries, _ := os.ReadDir(prefix) // then the box cannot list it either
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	environment := has("conda-meta") || has("pyvenv.cfg") ||
		has("lib") && (t.exists(prefix+"/bin/node") || t.exists(prefix+"/bin/python3") || t.exists(prefix+"/lib/ruby"))
	for _, e := range entries {
		switch name := e.Name(); {
		case listed(settingsFiles, name):
			t.filterSettings(prefix, name)
		case name == "conf" && !environment:
			t.filterSettings(prefix, "conf/settings.xml")
		case name == "etc":
			t.coverEtc(prefix+"/etc", environment)
		case name == "envs":
			t.coverEach(prefix, "envs/*")
		case name == "conda-meta":
			t.replace(prefix+"/conda-meta/state", "{}") // the variables of conda env config vars
			t.replace(prefix+"/conda-meta/history", "") // command lines, with the logins of channels
		case environment && !listed(codeParts, name) && !isBoilerplate(name) && !strings.HasSuffix(name, "-linux-gnu"),
			name[0] == '.' && e.Type().IsRegular():
			t.cover(prefix, e)
		}
	}
	if has("pyvenv.cfg") && !has("pipx_metadata.json") && !has("uv-receipt.toml") {
		t.coverActivation(prefix)
	}
	if environment {
		t.filterSettings(prefix, "lib/node_modules/npm/npmrc")
	}
}

// coverEach is [Tools.coverSettings] for the installs in dir that patterns match.
func (t *Tools) coverEach(dir string, patterns ...string) {
	for _, pattern := range patterns {
		for _, prefix := range glob(dir, pattern) {
			t.coverSettings(prefix)
		}
	}
}

func (t *Tools) coverEtc(etc string, environment bool) {
	entries, _ := os.ReadDir(etc) // then the box cannot list it either
	for _, e := range entries {
		if listed(settingsFiles, e.Name()) {
			t.filterSettings(etc, e.Name())
		} else if environment && !listed(codeInEtc, e.Name()) {
			t.cover(etc, e)
		}
	}
}

// coverActivation takes out what people export when they enter a virtual environment.
func (t *Tools) coverActivation(venv string) {
	script, _ := safefs.ReadFile(safefs.Cwd, venv+"/bin/activate", maxSettingsSize) // the box can do without one
	if clean := withoutExportedSecrets(string(script.Data)); clean != string(script.Data) {
		t.replace(venv+"/bin/activate", clean)
	}
	t.replace(venv+"/bin/postactivate", "")
	t.replace(venv+"/bin/preactivate", "")
}

// cover puts an empty folder or file over an entry. A link shows nothing by itself.
func (t *Tools) cover(dir string, e fs.DirEntry) {
	path := dir + "/" + e.Name()
	switch {
	case e.IsDir():
		t.mounts = append(t.mounts, Mount{mounts.Mount{Kind: mounts.KindTmpfs, Target: path}, covered})
	case e.Type() != fs.ModeSymlink:
		t.mounts = append(t.mounts, Mount{mounts.File(path, ""), covered})
	}
}

// replace covers a file, if there is one, with text.
func (t *Tools) replace(path, text string) {
	if p, err := t.host.Resolver.Resolve(path); err == nil && p.Mode.IsRegular() && p.Size > 0 && !t.writable(p.Real) {
		t.mounts = append(t.mounts, Mount{mounts.File(p.Real, text), covered})
	}
}

// filterSettings covers each of the settings files in dir that holds a credential
// with a copy that does not. A name may have a * in it.
func (t *Tools) filterSettings(dir string, names ...string) {
	for _, name := range names {
		for _, file := range glob(dir, name) {
			p, err := t.host.Resolver.Resolve(file)
			if err != nil || t.writable(p.Real) || !t.first("filter", p.Real) {
				continue
			}
			f, err := safefs.ReadFile(safefs.Cwd, p.Real, maxSettingsSize)
			if err != nil {
				t.mounts = append(t.mounts, Mount{mounts.Mount{Kind: mounts.KindHidden, Target: p.Real}, Filtered})
			} else if clean := mounts.WithoutCredentials(name, string(f.Data)); clean != string(f.Data) {
				t.mounts = append(t.mounts, Mount{mounts.File(p.Real, clean), Filtered})
			}
		}
	}
}

// glob returns the paths in dir that a name stands for. One without a * need not exist.
func glob(dir, name string) []string {
	if !strings.Contains(name, "*") {
		return []string{filepath.Join(dir, name)}
	}
	paths, _ := filepath.Glob(hostpath.QuoteGlob(dir) + "/" + name) // the patterns are well-formed
	return paths
}
