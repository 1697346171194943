//go:build linux

package daily

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestResolvConfIsALinkIntoRun(t *testing.T) {
	rig.CopyEtc(t)
	rig.Replace(t, "/run")
	w := rig.New(t)
	w.Write("/run/resolve/stub.conf", "nameserver 127.0.0.53\n")
	w.Symlink("resolve/stub.conf", "/run/resolv.conf")
	rig.Check(t, os.Remove("/etc/resolv.conf"))
	w.Symlink("../run/resolv.conf", "/etc/resolv.conf")
	inBothModes(t, "", func(t *testing.T, b box) {
		b.run("read -r line </etc/resolv.conf; echo $line; [ ! -e /run ]").Prints("nameserver 127.0.0.1")
		b.options = append(b.options, "--net", "host")
		b.run("cat /etc/resolv.conf; [ ! -e /run ]").Prints("nameserver 127.0.0.53")
	})
	rig.Check(t, os.Remove("/run/resolve/stub.conf"))
	w.Box("true").OK().Quiet()
}

func TestDotfilesAreLinks(t *testing.T) {
	inBothModes(t, "", func(t *testing.T, b box) {
		b.options = append(b.options, "--profile", "claude")
		b.Symlink("dotfiles/gitconfig", "~/.gitconfig")
		b.Symlink(b.Path("~/dotfiles/skills"), "~/.claude/skills")
		b.run("ls ~/.gitconfig || ls ~/.claude/skills || echo dangling").Prints("dangling")

		b.Write("~/dotfiles/gitconfig", "[user]\nname = linked\n")
		b.Write("~/dotfiles/skills/a/SKILL.md", "skill\n")
		b.Write("~/dotfiles/netrc", "password\n")
		b.run("git config user.name; cat ~/.claude/skills/a/SKILL.md").Prints("linked\nskill").Quiet()
		b.unreadable("~/dotfiles/netrc")
	})
}

func TestHomeIsBehindALink(t *testing.T) {
	inBothModes(t, "", func(t *testing.T, b box) {
		b.Write("file", "here\n")
		b.Write("~/.gitconfig", "# mine\n")
		b.Sh("cd ~/..; mkdir var; mv home var/home; ln -s var/home home").OK()
		real := b.Root + "/var/home/work/app"
		for _, b.Dir = range []string{b.Project, real} {
			b.run(fmt.Sprintf("cat %s/file %s/file ~/work/app/file ~/.gitconfig; touch ~/kept", b.Project, real)).Prints("here\nhere\nhere\n# mine")
		}
		b.Dir = b.Home
		b.run("true").Exits(125).Says("it is your home")
	})
}

func TestCertificates(t *testing.T) {
	rig.CopyEtc(t)
	w := rig.New(t)
	w.Sh("ls /etc/ssl/certs/ca-certificates.crt").OK()
	rig.Check(t, os.RemoveAll("/etc/ssl/private"))
	w.Write("/etc/ssl/private/site.key", "key")
	const count = "find -L /etc/ssl/certs -type f | wc -l; find -L /etc/ssl/certs -type l | wc -l"
	inBothModes(t, "", func(t *testing.T, b box) {
		b.run(count).Prints(strings.TrimSpace(b.Sh(count).OK().Stdout))
		b.run("[ ! -e /etc/ssl/private ]").OK()
		b.unreadable("/etc/ssl/private/site.key")
	})
}

func TestUserAndHostNamesAnswer(t *testing.T) {
	rig.Need(t, "node", "getent")
	inBothModes(t, "getent", func(t *testing.T, b box) {
		b.run(`whoami; id -gn; node -p 'u = os.userInfo(); u.username + u.homedir'`).Prints(b.User + "\n" + b.User + "\n" + b.User + b.Home)
		for _, options := range [][]string{nil, {"--profile", "claude"}, {"--net", "none"}} {
			b.run("getent hosts $(uname -n) && getent hosts localhost", options...).OK()
		}
	})
}

func TestSSHConfigOfRoot(t *testing.T) {
	rig.Need(t, "ssh")
	if !rig.RealRoot() {
		rig.Missing(t, "root") // to own a file
	}
	rig.CopyEtc(t)
	rig.Check(t, os.MkdirAll("/etc/ssh/ssh_config.d", 0o755))
	rig.Check(t, os.WriteFile("/etc/ssh/ssh_config", []byte("Include /etc/ssh/ssh_config.d/*.conf\n"), 0o644))
	rig.Check(t, os.WriteFile("/etc/ssh/ssh_config.d/company.conf", []byte("Port 2222\n"), 0o644))
	inBothModes(t, "ssh", func(t *testing.T, b box) {
		b.run("ssh -G x | grep '^port '").Prints("port 2222")
		b.run("ssh -G x", "--ro", "/etc/ssh/ssh_config.d/company.conf").Fails("Bad owner")
	})
}

func TestConfigIsReplacedByRename(t *testing.T) {
	w := rig.New(t)
	for _, name := range []string{".claude.json", ".gitconfig", ".claude/settings.json", ".claude/.credentials.json"} {
		w.Write("~/"+name, "{}")
		w.Box(fmt.Sprintf("cd; echo '{ }' >%s.tmp; mv %[1]s.tmp %[1]s; cat %[1]s", name), "--profile", "claude").Prints("{ }")
	}
}

func TestRefreshedTokenStays(t *testing.T) {
	for profile, file := range map[string]string{"claude": "~/.claude/.credentials.json", "cursor": "~/.config/cursor/auth.json"} {
		w := rig.New(t)
		w.Write(file, `{"token":"old"}`)
		w.Sh("touch -d yesterday " + file).OK()
		first := w.Command(rig.Binary, "run", "--profile", profile, "bash", "-ec", `echo '{"token":"new"}' >`+file+"; touch refreshed; read")
		input, err := first.StdinPipe()
		rig.Check(t, err)
		rig.Check(t, first.Start())
		rig.Eventually(t, "the refresh", func() bool { return w.Exists("refreshed") })
		w.Box("cat "+file, "--profile", profile).Prints(`{"token":"new"}`)
		input.Close()
		_ = first.Wait() // read fails at the end of its input

		w.Dir = w.Mkdir("~/work/other")
		w.Box("cat "+file, "--profile", profile).Prints(`{"token":"new"}`)
	}
}

func TestLinkWhereNsboxCopiesOrMounts(t *testing.T) {
	w := rig.New(t)
	w.Write("~/private/file", "private")
	w.Box("mkdir -p ~/.claude; ln -s ~/private/file ~/.gitconfig; ln -s ~/private ~/.claude/skills; ln -s ~/private ~/.config", "--profile", "claude").OK()
	for _, path := range []string{"~/.gitconfig", "~/.claude/skills/file", "~/.config/git/ignore"} {
		w.Write(path, "# host\n")
	}
	w.Box("cat ~/.gitconfig ~/.claude/skills/* ~/.config/git/ignore; [ ! -e ~/private ]", "--profile", "claude").Prints("# host\n# host\n# host")
	w.Sh("ls ~/private; cat ~/private/file").Prints("file\nprivate")
}

func TestLoginCallback(t *testing.T) {
	rig.Need(t, "node")
	for _, address := range []string{"127.0.0.1", "::1"} {
		w := rig.New(t)
		server := w.Command(rig.Binary, "run", "node", "-e", `net.createServer(c => c.end("done")).listen(1455, process.argv[1])`, address)
		rig.Check(t, server.Start())
		rig.Eventually(t, address, func() bool { return w.Sh("cat </dev/tcp/"+address+"/1455").Stdout == "done" })
		rig.Check(t, server.Process.Signal(syscall.SIGTERM))
		_ = server.Wait() // it was ended
	}
}

func TestOddStarts(t *testing.T) {
	w := rig.New(t)
	withGit(w)
	w.Sh("env --ignore-signal=CHLD nsbox run --snapshot sh -c '(exit 3); echo $?; exit 4'").Exits(4).Says("3").Quiet()
	w.Sh("nsbox run --snapshot sh -c 'cat; echo ran' <&-").Prints("ran").Quiet()
	w.Sh("nsbox run sh -c 'echo lost; touch ran' >&- 2>&-; ls ran").OK()
	w.Sh("env -i " + rig.Binary + " run sh -c 'echo $HOME'").Prints(w.Home)
	w.Sh("umask 177; nsbox run --profile claude true").Exits(125).Says("hint: umask 077")
	w.Sh("umask 077; nsbox run --profile claude sh -c umask").Prints("0077")

	const deleted = "mkdir gone; cd gone; rmdir ../gone; "
	w.Sh(deleted+"nsbox run true").Exits(125).Says("has been deleted", "--project")
	w.Sh(deleted + "nsbox run --project " + w.Project + " pwd").Prints(w.Project)
}

func TestHideInALargeTree(t *testing.T) {
	folders, files := rig.Size(1500, 3000), rig.Size(2, 100)
	w := rig.New(t)
	rig.Check(t, syscall.Mount("tmpfs", w.Project, "tmpfs", 0, "mode=777,nr_inodes=0"))
	t.Cleanup(func() { rig.Check(t, syscall.Unmount(w.Project, syscall.MNT_DETACH)) })
	for i := range folders {
		dir := fmt.Sprintf("%s/a%d/b%d", w.Project, i%50, i)
		rig.Check(t, os.MkdirAll(dir, 0o755))
		rig.Check(t, os.WriteFile(dir+"/.envrc", []byte("secret\n"), 0o644))
		for j := range files - 1 {
			rig.Check(t, syscall.Mknod(fmt.Sprint(dir, "/", j), syscall.S_IFREG|0o644, 0))
		}
	}
	const count = "cat */*/.envrc 2>/dev/null | wc -l"
	w.Box(count).Prints(fmt.Sprint(folders))
	// 1024 is the usual soft limit on descriptors.
	w.Sh("ulimit -Sn 1024; nsbox run --hide '.env*' sh -c '" + count + "'").Prints("0").Quiet()
}

func TestSystemNpmrc(t *testing.T) {
	w := rig.New(t)
	rig.CopyEtc(t)
	rig.Check(t, os.WriteFile("/etc/npmrc", []byte("fund=false\n"), 0o644))
	w.Box("cat /etc/npmrc").Prints("fund=false")
	rig.Check(t, os.WriteFile("/etc/npmrc", []byte("//r/:_authToken=x\n"), 0o644))
	w.Box("cat /etc/npmrc").Prints("")
}
