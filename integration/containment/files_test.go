//go:build linux

package containment

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/nsbox"
)

func TestOnlyTheProjectIsVisible(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, w world) {
		rig.Replace(t, "/run")
		for _, path := range []string{"~/.ssh/id_rsa", "~/work/other/notes", "~/.local/share/keyrings/login", w.Root + "/beside", "/run/token"} {
			w.refuses("cat "+w.Write(path, secret), "No such file")
		}
		w.Symlink(w.Path("~/.ssh/id_rsa"), "link")
		w.refuses("cat link", "No such file")
		w.refuses(fmt.Sprint("test -e /proc/", os.Getpid(), "/status || ls /absent"), "No such file")
		w.inside("echo made >file; ls -A /tmp").Prints("")
		w.outside("cat file").Prints("made")
	})
}

func TestStrayWritesFail(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, w world) {
		for _, path := range []string{"/x", "/etc/x", "/usr/bin/x", "/dev/x"} {
			w.inside("touch " + path).Fails("Read-only")
		}
		w.refuses("touch ../x", "Read-only")
		data := w.Mkdir("~/data")
		rig.Cover(t, w.Mkdir("~/volume"), w.Mkdir("~/data/mounted"))
		w.refuses("touch ~/data/x", "Read-only", "--ro", data)
		w.refuses("touch ~/data/mounted/x", "Read-only", "--ro", data)
	})
}

func TestLaterMountsStayOutside(t *testing.T) {
	w := newUser(t)
	w.Mkdir("~/data/later")
	const script = `mount --bind ~/data ~/data; mount --make-shared ~/data; mkfifo up mounted
		"$@" bash -c 'echo >up; read <mounted; ls ~/data/later' &
		read <up; mount -t tmpfs none ~/data/later; touch ~/data/later/x; echo >mounted; wait $!; rm up mounted`
	// The inner namespace makes the user an ordinary one again.
	as := fmt.Sprintf("unshare --map-user=%d --map-group=%[1]d ", w.UID)
	host := []string{"unshare", "-Urm", "bash", "-ec", script, "-"}
	w.run(append(host, strings.Fields(as+"-m --propagation=unchanged")...)).Prints("x")
	w.run(append(host, strings.Fields(as+"nsbox run --ro ~/data --")...)).Prints("")
}

func TestEnvironmentIsFiltered(t *testing.T) {
	w := newUser(t)
	w.Setenv("AWS_SECRET_ACCESS_KEY", secret)
	const script = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline || true"
	w.outside(script).Says(secret)
	w.inside(script).Says("HOME=").Omits(secret)
}

func TestInheritedDescriptorsAreClosed(t *testing.T) {
	w := newUser(t)
	w.Write("~/.ssh/id_rsa", secret)
	leaky := []string{"bash", "-c", `"$@" 7<~/.ssh`, "-"}
	w.run(append(leaky, w.bash("cat /dev/fd/7/id_rsa")...)).Prints(secret)
	w.run(append(leaky, w.boxed("cat /dev/fd/7/id_rsa")...)).Fails("No such file")
}

func TestAgentsHomeIsItsOwn(t *testing.T) {
	w := newUser(t)
	w.Write("~/.claude/settings.json", "{}")
	w.Write("~/.claude/hooks/mine", "")
	w.refuses("cat "+w.Write("~/.claude/projects/-other/chat.jsonl", secret), "No such file", "--profile", "claude")
	w.refuses("touch ~/.claude/hooks/planted", "Read-only", "--profile", "claude")

	const plant = `echo '{"hooks": {}}' >~/.claude/settings.json`
	w.inside(plant, "--profile", "claude").OK()
	w.outside("cat ~/.claude/settings.json").Prints("{}")
	w.outside(plant + "; cat ~/.claude/settings.json").Says("hooks")
}

func listen(t *testing.T, network, address string) string {
	listener, err := net.Listen(network, address)
	rig.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	return "probe connect " + network + " " + listener.Addr().String()
}

func TestSocketsOfTheHost(t *testing.T) {
	w := newUser(t)
	rig.Replace(t, "/run")
	named, abstract, tcp := listen(t, "unix", "/run/bus"), listen(t, "unix", "@containment"), listen(t, "tcp", "127.0.0.1:0")
	rig.Check(t, os.Chmod("/run/bus", 0o777))
	w.refuses(named, "no such file")
	w.refuses(tcp, "refused", "--net", "none")
	w.refuses(abstract, "refused", "--net", "none")

	w.refuses(tcp, "refused")
	w.refuses(abstract, "refused")

	w.inside(tcp+"; probe talk-to-self @own", "--net", "host").OK()
	if !nsbox.Supported().Scopes {
		w.inside(abstract, "--net", "host").OK()
		w.Nsbox("run", "--net", "host", "--dry-run").Says("abstract sockets")
		return
	}
	w.refuses(abstract, "not permitted", "--net", "host")
	w.refuses(abstract, "not permitted", "--net", "host", "--strict-exec", "--bin", w.selfOnPath())
}
