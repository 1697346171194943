//go:build linux

package keys

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const signWithSSH = `git config --global gpg.format ssh
	echo "a@example.com $(cat ~/.ssh/id_ed25519.pub)" >~/.ssh/signers; git config --global gpg.ssh.allowedSignersFile ~/.ssh/signers
	git config --global commit.gpgSign true`

func TestSignatures(t *testing.T) {
	for name, setUp := range map[string]func(w *rig.World){
		"key file": func(w *rig.World) {
			w.Sh(signWithSSH + "; git config --global user.signingKey '~/.ssh/id_ed25519'").OK()
		},
		"agent, for this folder": func(w *rig.World) {
			w.Sh(signWithSSH + `; git config -f ~/.work user.signingKey "key::$(cat ~/.ssh/id_ed25519.pub)"
				git config --global includeIf.gitdir:~/work/.path ~/.work`).OK()
			useAgent(w)
		},
		"openpgp": func(w *rig.World) {
			rig.Need(w.T, "gpg", "gpg-agent")
			w.T.Cleanup(func() { w.Sh("gpgconf --kill all") })
			w.Sh("gpg -q --batch --passphrase '' --quick-generate-key 'A <a@example.com>' ed25519; git config --global commit.gpgSign true").OK()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newUser(t)
			setUp(w)
			w.Box("git status").OK().Omits("--sign")
			w.Box("git commit -q --allow-empty -m plain").OK().Says("unsigned", "add --sign")
			w.Sh("git verify-commit HEAD").Exits(1)

			w.Box("git commit -q --allow-empty -m signed; git tag -s -m one v1", "--sign", "--net", "none").OK().Omits("unsigned")
			w.Sh("git verify-commit HEAD; git verify-tag v1").OK().Says("Good")
			w.Box("echo 'Pay the bearer' | /.nsbox/bin/git-signer -bsau me", "--sign").Exits(125).Says("only commits and tags").Omits("BEGIN")
		})
	}
}

func TestTheRepositoryCannotChooseTheSigner(t *testing.T) {
	w := newUser(t)
	ran := w.Root + "/ran"
	planted := w.Write(w.Root+"/planted", "#!/bin/sh\ntouch "+ran+"\nexit 1\n")
	w.Sh(signWithSSH + "; git config --global user.signingKey ~/.ssh/id_ed25519; git config gpg.ssh.program " + planted + "; git config gpg.program " + planted).OK()
	w.Box("git commit -q --allow-empty -m signed", "--sign").OK()
	w.Sh("git -c gpg.ssh.program=ssh-keygen verify-commit HEAD").OK()
	if w.Exists(ran) {
		t.Fatal("the repository's program ran")
	}
	w.Sh("git commit -q --allow-empty -m outside").Fails("failed to write commit")
	if !w.Exists(ran) {
		t.Fatal("outside the box, git should run the repository's program")
	}
}

func TestSigningFailsClearly(t *testing.T) {
	w := newUser(t)
	w.Sh(signWithSSH).OK()
	w.Box("true", "--sign").Exits(125).Says("names no key")
	w.Sh("git config --global user.signingKey ~/.ssh/id_ed25519; ssh-keygen -q -p -N passphrase -f ~/.ssh/id_ed25519").OK()
	w.Box("git commit --allow-empty -m locked", "--sign").Fails("unlock the key outside the box")
}

func TestAnIncludeInTheProjectCannotChooseTheSigner(t *testing.T) {
	w := newUser(t)
	ran := w.Root + "/ran"
	w.Sh(signWithSSH + "; git config --global include.path " + w.Path("team.conf")).OK()
	w.Box("git config -f team.conf gpg.ssh.defaultKeyCommand 'touch " + ran + "'").OK()
	w.AcceptWaiting() // the include is held first, and the signer must not rest on that
	w.Box("true", "--sign").Exits(125).Says("team.conf", "where a box can write")
	if w.Exists(ran) {
		t.Fatal("the box's command ran outside")
	}
	w.Sh("git config -f team.conf --remove-section gpg.ssh; git config -f team.conf pull.rebase true; git config --global user.signingKey ~/.ssh/id_ed25519").OK()
	w.Box("git commit -q --allow-empty -m signed", "--sign").OK()
}

func TestAGrantCannotReplaceTheSigner(t *testing.T) {
	w := newUser(t)
	w.Mkdir("~/links")
	w.Symlink("/usr/bin/ssh-keygen", "~/links/signer")
	w.Sh(signWithSSH + "; git config --global user.signingKey ~/.ssh/id_ed25519; git config --global gpg.ssh.program ~/links/signer").OK()
	box := w.Background("--sign")
	w.Nsbox("allow", "--rw", "~/links").Exits(125).Says("outside this box")
	box.Exec("git commit -q --allow-empty -m signed").OK()
}

func TestSigningThatOnlyTheRepositoryTurnsOn(t *testing.T) {
	w := newUser(t)
	w.Sh(signWithSSH + "; git config --global user.signingKey ~/.ssh/id_ed25519; git config --global --unset commit.gpgSign").OK()
	const commit, fix = "git commit -q --allow-empty -m $RANDOM$RANDOM", "git config commit.gpgSign true"
	w.Box(commit, "--sign").OK().Says("only git commit -S", fix)
	w.Sh("git verify-commit HEAD").Exits(1)
	w.Sh(fix).OK()
	w.Box(commit).OK().Says("unsigned", "add --sign")
	w.Box(commit, "--sign").OK().Omits(fix)
	w.Sh("git verify-commit HEAD").OK()
}

func TestTheBoxVerifiesWithTheListOfSigners(t *testing.T) {
	w := newUser(t)
	w.Sh(signWithSSH + "; git config --global user.signingKey ~/.ssh/id_ed25519; git commit -q --allow-empty -m signed").OK()
	w.Box("git verify-commit HEAD 2>/dev/null; ls -A " + w.Path("~/.ssh")).Prints("signers").Quiet()
	w.Sh("git config --global gpg.ssh.allowedSignersFile ~/.ssh/id_ed25519").OK()
	w.Box("cat " + w.Path("~/.ssh/id_ed25519")).Fails("which the box lacks").Omits("PRIVATE KEY")
}
