//go:build linux

package rig

import (
	"fmt"
	"os"
	"strings"
)

// toolsVar names the prefix that has uv, mise and pnpm. The Makefile sets it, and `make test-full` fills it.
const toolsVar = "NSBOX_TEST_TOOLS"

// ManagedPython is the Python that uv manages in a lived-in home.
const ManagedPython = "~/.local/share/uv/python/cpython-3-linux"

// LiveIn gives the user the home of someone at a company: its CA, its registry with a
// login, settings for the package managers, a Python of uv's, and git includes.
func (w *World) LiveIn() Registry {
	w.T.Helper()
	Need(w.T, "/usr/bin/python3")
	r := NewRegistry(w.T)
	ca := w.Write("~/company/ca.pem", r.CA)
	withLogin := strings.Replace(r.URL, "://", "://me:"+Token+"@", 1)

	w.Write("~/.ssh/id_ed25519", Token+"\n")
	w.Write("~/.npmrc", fmt.Sprintf("ignore-scripts=true\nupdate-notifier=false\naudit=false\nfetch-retries=0\ncafile=%s\n@corp:registry=%s/npm/\n%s/npm/:_authToken=%s\n",
		ca, r.URL, strings.TrimPrefix(r.URL, "https:"), Token))
	w.Write("~/.config/pnpm/config.yaml", "ignoreScripts: true\n")
	w.Write("~/.config/pip/pip.conf", fmt.Sprintf("[global]\nindex-url = %s/pypi\ncert = %s\ndisable-pip-version-check = true\n", withLogin, ca))
	w.Write("~/.config/uv/uv.toml", fmt.Sprintf("python-downloads = 'never'\n[[index]]\nurl = '%s/pypi'\ndefault = true\n", withLogin))
	w.Setenv("SSL_CERT_FILE", w.Write("~/company/bundle.pem", r.CA))
	w.Write("~/.config/go/env", "GOPRIVATE=corp.test\nGOFLAGS=-trimpath\n")
	w.Write("~/.cargo/config.toml", "[net]\noffline = true\n[registries.corp]\ntoken = '"+Token+"'\n")
	w.Write("~/.config/mise/config.toml", "[settings]\njobs = 3\n[env]\nDEPLOY = '"+Token+"'\n")

	w.Write("~/.gitconfig", "[user]\nname = A\nemail = a@home.test\n[include]\npath = ~/dotfiles/aliases\n[includeIf \"gitdir:~/work/\"]\npath = ~/dotfiles/work\n")
	w.Write("~/dotfiles/aliases", "[alias]\nwho = config user.email\n")
	w.Write("~/dotfiles/work", "[user]\nemail = a@corp.test\n")

	// A copy of the system's Python stands in for a download. Like those, it finds its library beside it.
	python := w.Mkdir(ManagedPython + ".1")
	w.Symlink(python, ManagedPython)
	w.Sh(`cd ` + python + `; mkdir bin lib; real=$(realpath /usr/bin/python3); name=${real##*/}
		cp $real bin; ln -s $name bin/python3; ln -s $name bin/python; ln -s /usr/lib/$name lib`).OK()
	return r
}

// AddTools puts uv, mise, gh and pnpm on the user's PATH.
func (w *World) AddTools() {
	w.T.Helper()
	prefix := os.Getenv(toolsVar)
	if _, err := os.Stat(prefix + "/bin/pnpm"); prefix == "" || err != nil {
		Missing(w.T, "uv", "mise", "gh", "pnpm")
	}
	Cover(w.T, prefix, w.Mkdir("~/tools"))
	w.AddPath("~/tools/bin")
}
