package toolchain

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// These are the reasons of the mounts that hide a part of an install.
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
	// settingsFiles are not hidden but lose their credentials, so that a private registry stays in use.
	settingsFiles = "pip.conf .condarc condarc npmrc gemrc"
)

// coverSettings takes the user's settings out of an install that the box has whole.
//
// The tools of conda, Python, Node and Ruby keep settings and tokens inside an environment,
// so there it hides everything that is not known to be code. Any other install is an unpacked
// download whose layout may be anything, so there it hides only dot files and known settings.
func (l *mountList) coverSettings(prefix string) {
	p, err := l.host.Resolver.Resolve(prefix)
	if prefix = p.Real; err != nil || !l.visible(prefix) || l.writable(prefix) || !l.first("cover", prefix) {
		return
	}
	entries, _ := os.ReadDir(prefix) // if this fails, the box cannot list it either
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	environment := has("conda-meta") || has("pyvenv.cfg") ||
		has("lib") && (l.exists(prefix+"/bin/node") || l.exists(prefix+"/bin/python3") || l.exists(prefix+"/lib/ruby"))
	for _, e := range entries {
		switch name := e.Name(); {
		case listed(settingsFiles, name):
			l.filterSettings(prefix, name)
		case name == "conf" && !environment:
			l.filterSettings(prefix, "conf/settings.xml")
		case name == "etc":
			l.coverEtc(prefix+"/etc", environment)
		case name == "envs":
			l.coverEach(prefix, "envs/*")
		case name == "conda-meta":
			l.replace(prefix+"/conda-meta/state", "{}") // the variables of conda env config vars
			l.replace(prefix+"/conda-meta/history", "") // command lines, with the logins of channels
		case environment && !listed(codeParts, name) && !isBoilerplate(name) && !strings.HasSuffix(name, "-linux-gnu"),
			name[0] == '.' && e.Type().IsRegular():
			l.cover(prefix, e)
		}
	}
	if has("pyvenv.cfg") && !has("pipx_metadata.json") && !has("uv-receipt.toml") {
		l.coverActivation(prefix)
	}
	if environment {
		l.filterSettings(prefix, "lib/node_modules/npm/npmrc")
	}
}

// coverEach is coverSettings for the installs in dir that patterns match.
func (l *mountList) coverEach(dir string, patterns ...string) {
	for _, pattern := range patterns {
		for _, prefix := range glob(dir, pattern) {
			l.coverSettings(prefix)
		}
	}
}

func (l *mountList) coverEtc(etc string, environment bool) {
	entries, _ := os.ReadDir(etc) // if this fails, the box cannot list it either
	for _, e := range entries {
		if listed(settingsFiles, e.Name()) {
			l.filterSettings(etc, e.Name())
		} else if environment && !listed(codeInEtc, e.Name()) {
			l.cover(etc, e)
		}
	}
}

// coverActivation hides the tokens that people export in a virtual environment's activation scripts.
func (l *mountList) coverActivation(venv string) {
	script, _ := safefs.ReadFile(safefs.Cwd, venv+"/bin/activate", maxSettingsSize) // the box can do without one
	if clean := withoutExportedSecrets(string(script.Data)); clean != string(script.Data) {
		l.replace(venv+"/bin/activate", clean)
	}
	l.replace(venv+"/bin/postactivate", "")
	l.replace(venv+"/bin/preactivate", "")
}

// cover puts an empty folder or file over an entry. It leaves a link, which reveals no content.
func (l *mountList) cover(dir string, e fs.DirEntry) {
	path := dir + "/" + e.Name()
	switch {
	case e.IsDir():
		l.mounts = append(l.mounts, Mount{mounts.Mount{Kind: mounts.KindTmpfs, Target: path}, covered})
	case e.Type() != fs.ModeSymlink:
		l.mounts = append(l.mounts, Mount{mounts.File(path, ""), covered})
	}
}

// replace covers a file, if there is one, with text.
func (l *mountList) replace(path, text string) {
	if p, err := l.host.Resolver.Resolve(path); err == nil && p.Mode.IsRegular() && p.Size > 0 && !l.writable(p.Real) {
		l.mounts = append(l.mounts, Mount{mounts.File(p.Real, text), covered})
	}
}

// filterSettings covers each of the settings files in dir that holds a credential
// with a copy that does not. A name may have a * in it.
func (l *mountList) filterSettings(dir string, names ...string) {
	for _, name := range names {
		for _, file := range glob(dir, name) {
			p, err := l.host.Resolver.Resolve(file)
			if err != nil || l.writable(p.Real) || !l.first("filter", p.Real) {
				continue
			}
			f, err := safefs.ReadFile(safefs.Cwd, p.Real, maxSettingsSize)
			if err != nil {
				l.mounts = append(l.mounts, Mount{mounts.Mount{Kind: mounts.KindHidden, Target: p.Real}, Filtered})
			} else if clean := mounts.WithoutCredentials(name, string(f.Data)); clean != string(f.Data) {
				l.mounts = append(l.mounts, Mount{mounts.File(p.Real, clean), Filtered})
			}
		}
	}
}
