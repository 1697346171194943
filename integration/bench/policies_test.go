//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/session"
)

// What both bubblewrap policies have: the scripts' namespaces and fresh folders.
func bwrapBase(w *rig.World, binds ...string) []string {
	args := strings.Fields("--unshare-pid --unshare-ipc --unshare-uts --die-with-parent --proc /proc --dev /dev --tmpfs /tmp")
	for _, dir := range []string{"/bin", "/lib", "/lib64"} {
		if link, err := os.Readlink(dir); err == nil {
			args = append(args, "--symlink", link, dir)
		} else {
			binds = append(binds, dir)
		}
	}
	for name := range strings.FieldsSeq("passwd group hosts resolv.conf nsswitch.conf ssl/certs ld.so.cache alternatives localtime gai.conf") {
		binds = append(binds, "/etc/"+name)
	}
	for _, path := range binds {
		if _, err := os.Stat(path); err == nil {
			args = append(args, "--ro-bind", path, path)
		}
	}
	return append(args, "--bind", w.Project, w.Project, "--chdir", w.Project)
}

// twelveBinds is a read-only /usr, ten entries of /etc and the project.
func twelveBinds(w *rig.World) []string { return append(bwrapBase(w, "/usr"), "/usr/bin/true") }

// sameMounts gives bubblewrap the mounts and links of nsbox run. It is spared the
// few files that nsbox writes, and making the project's parents read-only.
func sameMounts(b *testing.B, w *rig.World) []string {
	var policy session.Policy
	rig.Check(b, json.Unmarshal([]byte(w.Nsbox("run", "--dry-run", "--json", "--", "true").OK().Stdout), &policy))
	args := strings.Fields("--unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup --die-with-parent")
	for _, m := range policy.Mounts {
		if m.Target == "/.nsbox/channel" {
			m.Source = w.Write("~/channel", "") // the socket exists only while a box runs
		}
		switch m.Kind {
		case "ro":
			args = append(args, "--ro-bind", m.Source, m.Target)
		case "rw":
			args = append(args, "--bind", m.Source, m.Target)
		case "pinned":
			args = append(args, "--bind", m.Target, m.Target)
		case "link":
			args = append(args, "--symlink", m.Source, m.Target)
		case "proc", "dev", "dir", "tmpfs", "ro-tmpfs":
			args = append(args, "--"+strings.TrimPrefix(m.Kind, "ro-"), m.Target)
		case "file":
		default:
			b.Fatalf("no option of bubblewrap for %+v", m)
		}
	}
	return append(args, "--chdir", w.Project, "/usr/bin/true")
}

const (
	cursorAgent  = "/opt/cursor-agent/cursor-agent"
	basePrograms = `bash sh env node rg git diff patch ls cat head tail less grep sed awk find sort uniq wc cut tr tee xargs echo printf
		mkdir rmdir rm cp mv chmod ln readlink realpath touch stat mktemp basename dirname pwd date uname id whoami which test [ true false sleep`
)

// cursorPolicy installs an agent that does nothing, and returns bubblewrap's
// arguments for the same box as nsbox cursor builds with the extra programs.
func cursorPolicy(b *testing.B, w *rig.World, extra []string) []string {
	rig.Need(b, "node", "rg")
	rig.Replace(b, "/opt")
	program, err := os.ReadFile("/usr/bin/true")
	rig.Check(b, err)
	rig.Check(b, os.Mkdir("/opt/cursor-agent", 0o755))
	rig.Check(b, os.WriteFile(cursorAgent, program, 0o755))
	for _, file := range []string{".config/cursor/auth.json", ".cursor/cli-config.json", ".cursor/agent-cli-state.json"} {
		w.Write("~/"+file, "{}")
	}
	w.Setenv("CURSOR_AGENT_SANDBOX_BINS", strings.Join(extra, " "))

	binds := []string{"/opt/cursor-agent", "/usr/lib", "/usr/lib64", "/usr/share/locale", "/usr/share/ca-certificates"}
	for _, name := range slices.Concat(strings.Fields(basePrograms), extra) {
		binds = append(binds, "/usr/bin/"+name)
	}
	return append(bwrapBase(w, binds...),
		"--bind", w.Mkdir("~/script-home"), "/home/agent",
		"--bind", w.Mkdir("~/.cursor/chats"), "/home/agent/.cursor/chats",
		"--bind", w.Mkdir("~/.cursor/projects"), "/home/agent/.cursor/projects",
		cursorAgent, "--continue")
}

// morePrograms returns names in /usr/bin that bring the allowlist to total.
// They are ELF files, so that neither side has an interpreter to add.
func morePrograms(b *testing.B, total int) (names []string) {
	base := strings.Fields(basePrograms)
	entries, err := os.ReadDir("/usr/bin")
	rig.Check(b, err)
	for _, entry := range entries {
		if slices.Contains(base, entry.Name()) {
			continue
		}
		if file, err := os.Open("/usr/bin/" + entry.Name()); err == nil {
			magic := make([]byte, 4)
			if _, _ = file.Read(magic); string(magic) == "\x7fELF" {
				names = append(names, entry.Name())
			}
			file.Close()
		}
		if len(base)+len(names) == total {
			return names
		}
	}
	rig.Missing(b, fmt.Sprint(total, " programs in /usr/bin"))
	return nil
}

// longPath gives the user a PATH of 30 entries: the system's, ten installs in
// the home, and folders that do not exist, as a PATH collects over the years.
func longPath(w *rig.World) {
	for i := range 26 {
		dir := fmt.Sprint("~/tools/tool", i, "/bin")
		if i < 10 {
			w.Write(dir+"/tool", "#!/bin/sh\n")
		}
		w.AddPath(dir)
	}
}
