//go:build linux && packaging

package packaging

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestInstallFromAGitURL(t *testing.T) {
	w := rig.New(t)
	const script = "#!/bin/sh\nexec bwrap\n"
	w.Write("~/stage/opt/my tools/bin/sandbox-claude", script)
	origin, source := clone(t), t.TempDir()
	sh(t, source, `git clone -q "file://$1" .`, origin)
	rig.Check(t, os.RemoveAll(origin))
	// The second install runs as under sudo, with no Go on PATH.
	sh(t, source, `
		umask 077
		make install DESTDIR="$1" PREFIX="/opt/my tools"
		PATH=/usr/bin:/bin make install DESTDIR="$1" PREFIX="/opt/my tools"`, w.Path("~/stage"))
	rig.Check(t, os.RemoveAll(source))

	checkInstall(w, w.Path("~/stage/opt/my tools"))
	if w.Read("~/stage/opt/my tools/bin/sandbox-claude.old") != script {
		t.Error("the user's own script was lost")
	}
}

func TestReadmeGetsANewUserRunning(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	rig.Check(t, err)
	commands := regexp.MustCompile("(?s)```sh\n(.*?)make test\n```").FindSubmatch(readme)
	if commands == nil {
		t.Fatal("the README has no block that ends in make test")
	}
	w, home := rig.New(t), t.TempDir()
	out := sh(t, clone(t), `
		export GOCACHE=$(go env GOCACHE) GOMODCACHE=$(go env GOMODCACHE) HOME=$1
		unset XDG_CONFIG_HOME XDG_STATE_HOME
		mkdir ~/.ssh
		touch ~/.gitconfig
		`+string(commands[1])+`cp -a ~/.local/{bin,share} "$2"`, home, w.Mkdir("~/.local"))
	if !strings.Contains(out, ".gitconfig") || strings.Contains(out, ".ssh") {
		t.Errorf("the box's home is listed as:\n%s", out)
	}
	checkInstall(w, w.Path("~/.local"))
}

func TestInstallFromTheArchive(t *testing.T) {
	w := rig.New(t)
	w.Sh("mkdir ~/.local; tar --extract --strip-components 1 --directory ~/.local --file " + archive(t, runtime.GOARCH)).OK()
	checkInstall(w, w.Path("~/.local"))
}

// checkInstall uses what is installed under prefix.
func checkInstall(w *rig.World, prefix string) {
	w.T.Helper()
	rig.Need(w.T, "man", "zsh", "fish")
	w.Setenv("PATH", prefix+"/bin:/usr/bin:/bin")
	w.Setenv("PREFIX", prefix)
	w.Sh("command -v nsbox").Prints(filepath.Join(prefix, "bin", "nsbox"))
	w.Sh("nsbox version").OK().Says(version)

	secret := w.Write("~/.ssh/id_rsa", "private")
	w.Sh("nsbox run -- sh -c 'echo made >file; cat " + secret + "'").Fails("No such file")
	w.Sh("cat file " + secret).Prints("made\nprivate")

	w.Sh("sandbox-claude").Exits(127).Says("claude")
	w.Sh("cursor-agent-sandboxed").Exits(127).Says("cursor")
	w.Sh(`test ! "$PREFIX/bin/bwrap" -ef "$PREFIX/bin/nsbox"`).OK()

	w.Sh(`MANPATH="$PREFIX/share/man" man --warnings nsbox`).OK().Quiet().Says("SYNOPSIS")
	w.Sh(`. "$PREFIX/share/bash-completion/completions/nsbox"; complete -p nsbox`).OK()
	w.Sh(`zsh -fc 'fpath+=("$PREFIX/share/zsh/site-functions"); autoload compinit; compinit -u -D; autoload +X $_comps[nsbox]; echo $_comps[nsbox]'`).Prints("_nsbox")
	w.Sh(`XDG_DATA_DIRS="$PREFIX/share" fish -c 'complete -C "nsbox doc"'`).OK().Says("doctor")
}
