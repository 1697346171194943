//go:build linux

package keys

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestCloneFetchAndPush(t *testing.T) {
	for _, from := range []string{"file", "agent"} {
		t.Run(from, func(t *testing.T) {
			w := newUser(t)
			server, jump := w.StartSSHD(), w.StartSSHD()
			if from == "agent" {
				useAgent(w)
			}
			w.Write("~/.ssh/config", fmt.Sprintf("Host far\nProxyJump near\nHost forge far\nPort %s\nHost near\nPort %s\nHost *\nHostName 127.0.0.1\n", server, jump))
			remote := w.Root + "/remote.git"
			w.Sh("git clone -q --bare . " + remote).OK()

			for i, c := range []struct{ url, options string }{
				{"forge:" + remote, "--ssh forge"},
				{"forge:" + remote, "--ssh " + w.User + "@forge --net allow --bin git --strict-exec"},
				{"ssh://127.0.0.1:" + server + remote, "--ssh 127.0.0.1:" + server + " --net allow"},
				{"ssh://127.0.0.1:" + server + remote, "--ssh 127.0.0.1:" + server},
				{"far:" + remote, "--ssh far --net allow"},
				{"far:" + remote, "--ssh far"},
			} {
				w.Box(fmt.Sprintf("git clone -q %s /tmp/c; cd /tmp/c; git fetch -q; git push -q origin HEAD:refs/heads/b%d", c.url, i), strings.Fields(c.options)...).OK().Quiet()
				w.Sh(fmt.Sprintf("git -C %s rev-parse --verify b%d", remote, i)).OK()
			}
			w.Sh("grep -r 'login to far' ~/.local/state/nsbox/events; test -z \"$(ls ~/.local/state/nsbox/boxes)\"").OK()
		})
	}
}

func TestTheKeyServesOneHost(t *testing.T) {
	w := newUser(t)
	granted, other := w.StartSSHD(), w.StartSSHD()
	secret := strings.Split(w.Read("~/.ssh/id_ed25519"), "\n")[4]
	w.Write("key.pub", w.Read("~/.ssh/id_ed25519.pub"))
	w.Sh("ssh-keygen -q -t ed25519 -N '' -f extra").OK()
	w.Write("pattern", secret)
	search := "grep -rlsaF -D skip -f pattern ~/.ssh /.nsbox/[!b]* /etc/ssh /tmp /proc/[0-9]*/{environ,cmdline} || true"
	w.Sh(search).OK().Says("id_ed25519")
	w.Box(search, "--ssh", "127.0.0.1:"+granted).Prints("")
	useAgent(w)

	const ssh = "ssh -F none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o BatchMode=yes 127.0.0.1 -p "
	inBox := func(script string) rig.Result {
		return w.Box("export SSH_AUTH_SOCK=/.nsbox/services/ssh-agent-0; "+script, "--ssh", "127.0.0.1:"+granted, "--host-port", granted, "--host-port", other)
	}
	inBox(ssh + granted + " echo in").Prints("in")
	for _, c := range []struct{ script, refusal string }{
		{ssh + other + " true", "Permission denied"},
		{"echo data | ssh-keygen -Y sign -n git -f key.pub", "agent refused"},
		{"ssh-add extra", "agent refused"},
		{`printf '#!/bin/sh\necho pw' >/tmp/ask$UID; chmod +x /tmp/ask$UID; export SSH_ASKPASS=/tmp/ask$UID SSH_ASKPASS_REQUIRE=force
			ssh-add -x && ssh-add -X; status=$?; rm /tmp/ask$UID; exit $status`, "Failed to lock"},
		{"ssh-add -d key.pub", "agent refused"},
	} {
		script := strings.ReplaceAll(c.script, "/tmp/ask$UID", w.Project+"/ask")
		inBox(script).Fails(c.refusal)
		w.Sh(script).OK() // the user's own agent does it
	}
}

func TestSSHFailsClearly(t *testing.T) {
	w := newUser(t)
	port := w.StartSSHD()
	host := "127.0.0.1:" + port
	refused := func(says string, options ...string) {
		w.Box("echo started", options...).Exits(125).Says(says).Omits("started")
	}
	w.Box("ssh -p 1 127.0.0.1 true", "--ssh", host).Fails("again with --ssh 127.0.0.1:1\n")
	refused("do not know the host key", "--ssh", "127.0.0.1:1")
	refused("needs a network", "--ssh", host, "--net", "none")
	refused("give a host", "--ssh", "-oProxyCommand=x")

	w.Write("~/.ssh/config", "ProxyCommand sh "+w.Write("proxy.sh", "exit 1"))
	refused("where a box can write", "--ssh", host)
	w.Write("~/.ssh/config", "")

	w.Box("ssh -G github.com >/dev/null").OK().Omits("--ssh") // as gh does for each remote

	// Without the option, the agent and the user are both told of it.
	w.Box("ssh -o StrictHostKeyChecking=no -p "+port+" 127.0.0.1 true", "--host-port", port).Fails("Permission denied").
		Says("ask the user to start it again with --ssh "+host, "add --ssh "+host)

	w.Sh("ssh-keygen -q -p -N passphrase -f ~/.ssh/id_ed25519").OK()
	refused("hint: ssh-add "+w.Path("~/.ssh/id_ed25519"), "--ssh", host)
	w.Sh("rm ~/.ssh/id_ed25519").OK()
	refused("you have no SSH key", "--ssh", host)
	w.Setenv("SSH_AUTH_SOCK", w.Root+"/gone")
	refused("does not answer", "--ssh", host)

	const old = "#!/bin/sh\necho OpenSSH_8.4p1 >&2\n"
	w.Write("bin/ssh", old)
	w.AddPath("bin")
	refused("does not answer", "--ssh", host) // the project's ssh never runs outside
	w.Write("~/bin/ssh", old)
	w.AddPath("~/bin")
	refused("OpenSSH 8.9", "--ssh", host)

	w.Write(".nsbox.toml", "ssh = ['"+host+"']")
	refused("is not trusted")
}

// The user's ssh runs outside, and obeys its settings. So a box must not write them.
func TestTheBoxCannotWriteSSHSettings(t *testing.T) {
	w := newUser(t)
	host := "127.0.0.1:" + w.StartSSHD()
	w.Write("hosts", w.Read("~/.ssh/known_hosts"))
	for _, setting := range []string{
		"Include " + w.Write("ssh.conf", ""),
		"UserKnownHostsFile " + w.Path("hosts"),
		"ProxyCommand sh " + w.Path("not-yet.sh"),
		`ProxyCommand sh "$HOME/work/app/hosts"`,
	} {
		w.Write("~/.ssh/config", setting)
		w.Box("echo started", "--ssh", host).Exits(125).Says("where a box can write").Omits("started")
	}
	// One project that cannot have the grant is not locked out by the user's config.
	config := w.Write("~/.config/nsbox/config.toml", "ssh = ['"+host+"']")
	w.Box("test ! -e /.nsbox/services").OK().Says("where a box can write")
	w.Write(config, "")

	w.Write("~/.ssh/config", "Include "+w.Write("~/dotfiles/ssh.conf", ""))
	w.Background("--ssh", host)
	for _, folder := range []string{"~/.ssh", "~/dotfiles"} {
		w.Nsbox("allow", "--rw", folder).Exits(125).Says("outside this box")
	}
	w.Nsbox("allow", "--ro", "~/dotfiles", "--rw", w.Mkdir("~/notes")).OK()
}

// The private agent holds the user's key, so it must not outlive its box.
func TestAKilledSupervisorLeavesNoAgent(t *testing.T) {
	w := newUser(t)
	box := w.Background("--ssh", "127.0.0.1:"+w.StartSSHD())
	// With a second name, an agent that has only lost its socket still answers.
	w.Sh("ln $(find ~/.local/state/nsbox/boxes/*.services -maxdepth 1 -type s) ~/kept").OK()
	const list = "SSH_AUTH_SOCK=~/kept ssh-add -l"
	w.Sh(list).OK()
	rig.Check(t, box.Cmd.Process.Kill())
	box.End()
	rig.Eventually(t, "the agent to end", func() bool { return w.Sh(list).Status != 0 })
	w.Sh("nsbox ps >/dev/null; ls -A ~/.local/state/nsbox/boxes").Prints("")
}

func TestAliasGetsOnlyTheHintForSSH(t *testing.T) {
	rig.Need(t, "ssh")
	w := newUser(t)
	w.Box("ssh work true || ssh real.test true", "--net", "allow").Says("add --ssh work", "--allow-host real.test").Omits("--allow-host work")
}
