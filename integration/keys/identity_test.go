//go:build linux

package keys

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// withAccounts starts a server, known as "forge", that answers any command with the name of
// the key: "personal", "work" or "certified". The first two are in an agent, in that order.
func withAccounts(t *testing.T) *rig.World {
	w := newUser(t)
	port := w.StartSSHD()
	w.Setenv("PORT", port)
	w.Setenv("SERVER", w.Root+"/sshd"+port)
	w.Sh(`cd ~/.ssh; cp id_ed25519.pub personal.pub; for key in work ca certified; do ssh-keygen -q -t ed25519 -N '' -f $key; done
		ssh-keygen -q -s ca -I me -n $USER certified.pub; mv certified-cert.pub issued
		as() { echo "$3command=\"echo as $1 from \${SSH_CLIENT%% *} >&2; printf 0000; cat >/dev/null\" $(<$2.pub)"; }
		{ as personal personal; as work work; as certified ca cert-authority,; } >$SERVER/allowed
		printf 'Include ~/.ssh/first\nHost forge\nHostName 127.0.0.1\nPort %s\n' $PORT >config
		git -C ~/work/app remote add origin forge:app`).OK()
	useAgent(w)
	w.Sh("ssh-add -q ~/.ssh/work").OK()
	return w
}

func TestTheBoxLogsInAsTheUserWould(t *testing.T) {
	const ssh, git, hostCertificate = "ssh forge true", "git ls-remote", `ssh-keygen -q -s ca -h -I forge -n 127.0.0.1 $SERVER/key.pub
		echo "@cert-authority * $(<ca.pub)" >known_hosts
		echo "ProxyCommand /usr/sbin/sshd -i -f $SERVER/config -o HostCertificate=$SERVER/key-cert.pub" >first`
	for name, c := range map[string]struct{ setUp, variable, command, want string }{
		"the agent's first key":  {"", "", ssh, "as personal"},
		"IdentityFile":           {"echo 'IdentityFile ~/.ssh/work' >first", "", ssh, "as work"},
		"core.sshCommand":        {"git config --global core.sshCommand 'ssh -i ~/.ssh/work'", "", git, "as work"},
		"which ssh ignores":      {"git config --global core.sshCommand 'ssh -i ~/.ssh/work'", "", ssh, "as personal"},
		"the repository's":       {"git -C ~/work/app config core.sshCommand 'ssh -i ~/.ssh/work -o IdentitiesOnly=yes'", "", git, "as work"},
		"an include's":           {"git config -f ~/.work core.sshCommand 'ssh -i ~/.ssh/work'; git config --global includeIf.gitdir:~/work/.path ~/.work", "", git, "as work"},
		"another config":         {"(echo 'IdentityFile ~/.ssh/work'; cat config) >other; git config --global core.sshCommand 'ssh -F ~/.ssh/other'", "", git, "as work"},
		"GIT_SSH_COMMAND":        {"git config --global core.sshCommand false", "GIT_SSH_COMMAND=ssh -i ~/.ssh/work", git, "as work"},
		"GIT_SSH":                {`printf '#!/bin/sh\nexec ssh -i ~/.ssh/work "$@"' >wrapper; chmod +x wrapper`, "GIT_SSH=HOME/.ssh/wrapper", git, "as work"},
		"a rewritten URL":        {"git config --global url.forge:.insteadOf https://a.test/; echo 'IdentityFile ~/.ssh/work' >first", "", git + " https://a.test/app", "as work"},
		"RevokedHostKeys":        {`echo "RevokedHostKeys $SERVER/key.pub" >first`, "", ssh, "revoked"},
		"BindAddress":            {"echo 'BindAddress 127.0.0.9' >first", "", ssh, "from 127.0.0.9"},
		"a host certificate":     {hostCertificate, "", ssh, "as personal"},
		"CertificateFile":        {`printf 'IdentityFile ~/.ssh/certified\nCertificateFile ~/.ssh/issued\nIdentitiesOnly yes' >first`, "", ssh, "as certified"},
		"a key with no .pub":     {`ssh-keygen -q -p -N secret -f work; rm work.pub; printf 'IdentityFile ~/.ssh/work\nIdentitiesOnly yes' >first`, "", ssh, "as work"},
		"a variable in the path": {`printf 'IdentityFile ${HOME}/.ssh/work\nIdentitiesOnly yes' >first`, "", ssh, "as work"},
		"KexAlgorithms": {`k=diffie-hellman-group14-sha1; printf "KexAlgorithms +$k\nProxyCommand /usr/sbin/sshd -i -f $SERVER/config -o KexAlgorithms=$k" >first`,
			"", ssh, "as personal"},
		"a bare known host":   {`echo "127.0.0.1 $(<$SERVER/key.pub)" >known_hosts`, "", ssh, "as personal"},
		"bash's ProxyCommand": {`echo "ProxyCommand /usr/sbin/sshd -i -f <(cat $SERVER/config) -f $SERVER/config" >first`, "SHELL=/bin/bash", ssh, "as personal"},
		"the user's master": {`echo 'ControlPath ~/.ssh/master' >first; ssh -i work -M -o ControlPersist=30 forge true &>/dev/null`,
			"", ssh, "as work"},
	} {
		t.Run(name, func(t *testing.T) {
			w := withAccounts(t)
			w.Sh("cd ~/.ssh; " + c.setUp).OK()
			if name, value, ok := strings.Cut(c.variable, "="); ok {
				w.Setenv(name, strings.Replace(value, "HOME", w.Path("~/"), 1))
			}
			outside := w.Sh(c.command).Says(c.want)
			w.Box(c.command, "--ssh", "forge").Exits(outside.Status).Says(c.want).Omits("not accessible")
		})
	}
}

func TestALockedKeyIsNotPassedOver(t *testing.T) {
	w := withAccounts(t)
	w.Sh(`cd ~/.ssh; ssh-add -qd work; ssh-keygen -q -p -N secret -f work
		printf 'IdentityAgent none\nIdentityFile ~/.ssh/work\nIdentityFile ~/.ssh/certified\n' >first
		sed -n "s/cert-authority,\(.*\) ssh-ed25519.*/\1 $(cut -d' ' -f1,2 certified.pub | sed 's,/,\\/,g')/p" $SERVER/allowed >line; cat line >>$SERVER/allowed`).OK()
	w.Sh("ssh -o BatchMode=yes forge true").Says("as certified")
	w.Box("ssh forge true", "--ssh", "forge").Exits(255).Says("passphrase", "ssh-add your key").Omits("as certified")

	// A window can ask, since the box cannot read it.
	w.Setenv("SSH_ASKPASS", w.Write("~/askpass", "#!/bin/sh\necho secret\n"))
	w.Setenv("DISPLAY", ":99")
	w.Box("ssh forge true", "--ssh", "forge").OK().Says("as work")
}

func TestTheBoxCannotChooseGitsSSHCommand(t *testing.T) {
	w := withAccounts(t)
	ran := w.Root + "/ran"
	w.Box(`GIT_SSH_COMMAND="ssh -i `+w.Path("~/.ssh/work")+`" git ls-remote`, "--ssh", "forge").Says("as personal")
	const elsewhere = "git init -q /tmp/other; cd /tmp/other; git config core.sshCommand 'ssh -i ~/.ssh/work'; git ls-remote forge:app"
	w.Box(elsewhere, "--ssh", "forge").Fails("another core.sshCommand").Omits("as personal", "as work")
	w.Sh("git config core.sshCommand 'ssh -i ~/.ssh/id_ed25519'; git config --global core.sshCommand 'ssh -4'").OK()
	w.Box("git ls-remote", "--ssh", "forge").Says("as personal")
	w.Box(elsewhere, "--ssh", "forge").Fails("another core.sshCommand").Omits("as personal", "as work")

	w.Box("git config core.sshCommand 'ssh -i ~/.ssh/work'", "--git", "rw").OK()
	w.Box("git ls-remote", "--git", "rw", "--ssh", "forge").Fails("where a box can write").Omits("as personal", "as work")

	w.Sh("cp ~/.ssh/work key; git config core.sshCommand 'ssh -i key'; git ls-remote").Says("as work")
	w.Box("git ls-remote", "--ssh", "forge").Fails("move it out of the project").Omits("as personal")

	w.Sh("git config core.sshCommand 'touch " + ran + "; ssh'").OK()
	w.Box("git ls-remote", "--ssh", "forge").Fails("does more than choose a key")
	if w.Exists(ran) {
		t.Fatal("the repository's command ran outside")
	}
	w.Sh("git ls-remote; test -e " + ran).OK()
}

func TestCommandsAndCopiesOverSSH(t *testing.T) {
	w := newUser(t)
	port := w.StartSSHD()
	w.Write("~/.ssh/config", fmt.Sprintf("Host far\nHostName 127.0.0.1\nPort %s\nProxyCommand /usr/sbin/sshd -i -f %s/sshd%[1]s/config -o 'Subsystem sftp internal-sftp'\n", port, w.Root))
	w.Sh("head -c 8M /dev/urandom >big").OK()
	for script, want := range map[string]string{
		"ssh far 'echo out; echo err >&2; exit 7' 2>/tmp/$$ </dev/zero || echo $? $(cat /tmp/$$; rm /tmp/$$)": "out\n7 err",
		"ssh far cat <big | (sleep 1.5; cmp - big) && echo same":                                              "same",
		"echo 'echo from a shell' | ssh -T far | tail -1":                                                     "from a shell",
		"scp -q big far:copy; scp -qO far:copy back; cmp big back; rm back; echo copied":                      "copied",
		"GIT_PROTOCOL=x ssh -o ControlMaster=auto -o ControlPath=./master far echo own master":                "own master",
	} {
		w.Sh(script).Prints(want)
		w.Box(script, "--ssh", "far").Prints(want)
	}

	// An unprivileged sshd cannot give out a terminal, so this checks what the user's ssh is asked for.
	w.Write("~/bin/ssh", "#!/bin/sh\ncase $* in *-G*) exec /usr/bin/ssh \"$@\";; *-tt*) echo terminal $TERM;; *) echo none;; esac\n")
	w.AddPath("~/bin")
	w.Box("TERM=vt100 /usr/bin/ssh -qtt far top; /usr/bin/ssh far top", "--ssh", "far").Prints("terminal vt100\nnone")
}

// An ssh such as conda's reads no /etc/ssh.
func TestAnSSHWithItsOwnSystemConfig(t *testing.T) {
	w := withAccounts(t)
	w.Write("~/conda/etc/ssh_config", "")
	w.Write("~/conda/bin/ssh", "#!/bin/sh\ntest -e ~/.ssh/config && own='-F "+w.Write("~/both", "Include config\nInclude "+w.Path("~/conda/etc/ssh_config")+"\n")+"'\n"+
		"exec /usr/bin/ssh ${own:--F "+w.Path("~/conda/etc/ssh_config")+"} \"$@\"\n")
	w.AddPath("~/conda/bin")
	w.Sh("ssh forge true").Says("as personal")
	w.Box("ssh forge true", "--ssh", "forge", "--ro", "~/conda").OK().Says("as personal")
}

// withTwoSigners signs with the key "personal", and has the key and the address of "work" in ~/.work.
func withTwoSigners(t *testing.T) *rig.World {
	w := newUser(t)
	w.Sh(signWithSSH + `; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/work
		echo "personal $(<~/.ssh/id_ed25519.pub)" >~/.ssh/signers; echo "work $(<~/.ssh/work.pub)" >>~/.ssh/signers
		git config --global user.signingKey ~/.ssh/id_ed25519
		git config -f ~/.work user.signingKey ~/.ssh/work; git config -f ~/.work user.email a@work.test`).OK()
	return w
}

func TestTheBoxSignsAsTheUserWould(t *testing.T) {
	const commit, asWork = "git commit -q --allow-empty -m $RANDOM; git log -1 --format='%ae %GS'", "a@work.test work"
	include := func(condition string) string { return "git config --global 'includeIf." + condition + ".path' ~/.work" }
	for name, c := range map[string]struct{ setUp, dir, options, want string }{
		"gitdir, in a fork":      {include("gitdir:~/work/"), "", "--fork one", asWork},
		"worktree":               {include("worktree:~/work/"), "", "", asWork},
		"a link":                 {include("gitdir:~/client/") + "; mkdir ~/client; ln -s $PWD ~/client/app", "~/client/app", "", asWork},
		"a link above":           {include("gitdir:~/client/") + "; ln -s work ~/client", "~/client/app", "", asWork},
		"a fork of a worktree":   {include("gitdir:~/work/") + "; git worktree add -q ~/tree", "~/tree", "--fork one", asWork},
		"a remote":               {include("hasconfig:remote.*.url:forge:*") + "; git remote add origin forge:app", "", "", asWork},
		"the repository's key":   {"git config user.signingKey ~/.ssh/work", "", "", "a@example.com work"},
		"and its format":         {"git config --global gpg.format openpgp; git config gpg.format ssh", "", "", "a@example.com personal"},
		"turned off there":       {"git config commit.gpgSign false", "", "", "a@example.com"},
		"a command for the key ": {"git config --global --unset user.signingKey; git config --global gpg.ssh.defaultKeyCommand 'ssh-add -L'", "", "", "a@example.com personal"},
	} {
		t.Run(name, func(t *testing.T) {
			w := withTwoSigners(t)
			w.UseGit(rig.Git{Newest: name == "worktree"})
			w.Sh(c.setUp).OK()
			if strings.Contains(c.setUp, "ssh-add") {
				useAgent(w)
			}
			if c.dir != "" {
				w.Dir = w.Path(c.dir)
			}
			w.Sh(commit).Prints(c.want)
			w.Box(commit, strings.Fields("--sign "+c.options)...).Prints(c.want)
			if strings.HasPrefix(name, "a link") {
				w.Box(commit).Prints("a@work.test")
				w.Background().Exec(commit).Prints("a@work.test")
			}
		})
	}
}

func TestAnotherKeyGetsNoSignature(t *testing.T) {
	w := withTwoSigners(t)
	work := w.Path("~/.ssh/work")
	w.Sh("git init -q inner; git -C inner config user.signingKey " + work).OK()
	for _, script := range []string{"git tag -u " + work + " -m one v1", "git commit --allow-empty -m one -S" + work, "git -C inner commit --allow-empty -m one"} {
		w.Box(script, "--sign").Fails("--sign has only the project's")
		w.Sh(script).OK()
	}
	w.Sh("git verify-tag v1").OK().Says("for work")

	w.Box("git config user.signingKey "+work, "--git", "rw").OK()
	w.Box("true", "--sign", "--git", "rw").Exits(125).Says("user.signingkey", "where a box can write")
}

func TestTagsAndPushesThatTheConfigSigns(t *testing.T) {
	w := withTwoSigners(t)
	w.Sh(`git config --global commit.gpgSign false; git config --global tag.forceSignAnnotated true; git config --global push.gpgSign if-asked`).OK()
	const push = `r=$(mktemp -d); git init -q --bare $r; git -C $r config receive.certNonceSeed seed
		printf '#!/bin/sh\necho "pushed by ${GIT_PUSH_CERT_SIGNER:-nobody}"' >$r/hooks/post-receive; chmod +x $r/hooks/post-receive
		git update-ref -d refs/remotes/origin/main; git -c url.$r.insteadOf=forge:app push -q origin main; rm -rf $r`
	w.Sh("git remote add origin forge:app").OK()
	w.Sh("git tag -m one v1; git verify-tag v1; "+push).OK().Says("for personal", "pushed by personal")
	w.Box("git tag -m two v2; git verify-tag v2; "+push, "--sign").OK().Says("for personal", "pushed by personal")
	w.Box("git tag -m three v3").OK().Says("tags made in the box are unsigned")
	w.Sh("git update-ref -d refs/remotes/origin/main").OK() // a private repository shows only where a ref ends up
	w.Box(push).OK().Says("pushed by nobody", "pushes made in the box are unsigned")
}

func TestOnlyTheBoxsCommitsCountAsUnsigned(t *testing.T) {
	rig.Need(t, "ssh-keygen")
	rig.WithAndWithoutFuse(t, func(t *testing.T, w *rig.World) {
		w.Sh(`git config --global user.name A; git config --global user.email a@example.com; git init -q
			GIT_COMMITTER_DATE=2020-01-01T00:00 git commit -q --allow-empty -m first
			mkdir -m 700 ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519; git config --global user.signingKey ~/.ssh/id_ed25519
			` + signWithSSH).OK()
		for i, mode := range []string{"guard", "rw"} {
			box := w.Background("--git", mode)
			w.Sh("git commit -q --allow-empty -m outside").OK()
			box.Exec(fmt.Sprint("git branch b", i)).OK()
			box.End().Omits("unsigned")
		}
		for _, mode := range []string{"guard", "rw"} {
			w.Box("git commit -q --allow-empty -m inside", "--git", mode).OK().Says("commits made in the box are unsigned")
		}
	})
}
