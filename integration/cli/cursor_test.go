//go:build linux

package cli

import (
	"crypto/md5"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const cursorHome = "~/.local/state/cursor-agent-sandbox/home"

// cursorChats returns Cursor's name for the folder of a project's chats.
func cursorChats(project string) string { return fmt.Sprintf("%x", md5.Sum([]byte(project))) }

func TestCursorUsesNodeRgAndGit(t *testing.T) {
	w := withCursor(t)
	w.Write("a.txt", "needle\n")
	w.Write("b.txt", "hay\n")
	w.Sh("git init -q").OK()
	w.Nsbox("cursor", "-p", "stage", "needle").Prints("A  a.txt\n?? b.txt")
	w.Sh("git diff --cached --name-only").Prints("a.txt")
}

func TestCursorContinues(t *testing.T) {
	w := withCursor(t)
	for want, rows := range map[bool][]string{
		true: {"", "fix the bug", "-f|question", "--model|help", "--model=x|go", "--|--resume", "--|-p", "--|login", "explain|login", "-H|-p"},
		false: {
			"--resume", "--resume=ID", "--resume|ID", "--continue", "-f|--continue", "-p|hi", "--print", "-w", "--worktree", "--worktree=NAME",
			"--version", "-v", "--help", "-h", "--list-models", "login", "logout", "mcp|list", "resume", "help", "--model|x|login",
		},
	} {
		for _, row := range rows {
			args := strings.FieldsFunc(row, func(r rune) bool { return r == '|' })
			if want {
				row = strings.TrimSuffix("--continue|"+row, "|")
			}
			w.Nsbox(append([]string{"cursor"}, args...)...).Prints(row).Quiet()
		}
	}
	w.Nsbox("--no-continue", "cursor", "hi").Prints("hi")
	w.Nsbox("cursor", "--no-continue", "", "--dry-run").Prints("--continue|--no-continue||--dry-run")
}

func TestCursorBox(t *testing.T) {
	w := withCursor(t)
	w.Mkdir("/opt/other")
	w.Write("~/.ssh/id_rsa", "key")
	w.Write("~/.bashrc", "")
	w.Mkdir("~/work/sibling")
	absent := fmt.Sprintf("/usr/bin/getent /usr/src /usr/include /var /opt/other %s/{.ssh,.bashrc,work/sibling}", w.Home)
	w.Sh("ls -d " + absent).OK()
	do(w, "cursor", present(absent)).Prints("")
	do(w, "cursor", "echo $HOME $PWD; whoami; id -gn; command -v cursor-agent || echo none").Prints(fmt.Sprintf("/home/agent %s\n%s\n%[2]s\nnone", w.Project, w.User))
	do(w, "cursor", "ls /usr/lib /etc/{passwd,group,nsswitch.conf,hosts,resolv.conf,ssl/certs}; touch made /tmp/made ~/made /dev/shm/made").OK()
	w.Read("made")
	w.Read(cursorHome + "/made")
	do(w, "cursor", present("/tmp/made ~/made")).Prints("/home/agent/made")
	for _, dir := range []string{"/opt/cursor-agent", "/usr/lib", "/usr/bin", "/etc", "", w.Home + "/work"} {
		do(w, "cursor", "touch "+dir+"/x").Fails("Read-only file system")
	}

	const links = "readlink /lib /lib64 || true"
	do(w, "cursor", links).Prints(strings.TrimSpace(w.Sh(links).Stdout))
	for _, name := range []string{"pid", "ipc", "uts", "mnt", "net"} {
		script := "readlink /proc/self/ns/" + name
		if do(w, "cursor", script).OK().Stdout == w.Sh(script).OK().Stdout {
			t.Errorf("the %s namespace is the host's", name)
		}
	}
}

func TestCursorPrograms(t *testing.T) {
	rig.Need(t, "less", "patch")
	w := withCursor(t)
	base := strings.Fields(`bash sh env node rg git diff patch ls cat head tail less grep sed awk find sort uniq wc cut tr tee xargs echo
		printf mkdir rmdir rm cp mv chmod ln readlink realpath touch stat mktemp basename dirname pwd date uname id whoami which test [ true false sleep`)
	// A program that starts may refuse the option, but not with 126 or 127.
	do(w, "cursor", "for p in "+strings.Join(base, " ")+`; do /usr/bin/$p --version </dev/null >/dev/null 2>&1 || [ $? -lt 126 ] || echo $p; done`).Prints("").Quiet()
	do(w, "cursor", `which awk | awk -F/ '{ print $NF }'; sh -c 'echo sh'`).Prints("awk\nsh")
	do(w, "cursor", "tar --version").Exits(127)
}

func TestCursorCopiesAndShares(t *testing.T) {
	w := withCursor(t)
	do(w, "cursor", "find ~ -type f").Prints("")
	seeds := []string{".config/cursor/auth.json", ".cursor/cli-config.json", ".cursor/agent-cli-state.json", ".gitconfig"}
	for _, name := range seeds {
		w.Write("~/"+name, "# host\n")
		do(w, "cursor", "cat ~/"+name+"; echo '# box' >~/"+name).Prints("# host")
		holds(w, "~/"+name, "# host")
	}
	own := "~/.cursor/projects/" + slug(w.Project)[1:]
	chat := "~/.cursor/chats/" + cursorChats(w.Project) + "/1"
	do(w, "cursor", "echo chat >"+chat+"; echo index >"+own+"/1").OK()
	holds(w, chat, "chat")
	holds(w, own+"/1", "index")

	w.Dir = w.Mkdir("~/work/second")
	do(w, "cursor", present(chat)+"; cat ~/.gitconfig; stat -c %a ~/.config/cursor/auth.json").Prints("# box\n600")
	do(w, "cursor", "cat "+chat, "--rw", "~/.cursor/chats:~/.cursor/chats").Prints("chat")
}

// One home serves all projects, and Cursor keeps more in it than the chats of its working folder.
func TestCursorKeepsProjectsApart(t *testing.T) {
	w := withCursor(t)
	const notes = "~/.cursor/{chats/worktree,projects/worktree,plans/plan,ai-tracking/db,prompt_history.json}"
	const search = "{ grep -Rsl s3cr3t ~/.cursor/{chats,projects,plans,ai-tracking,prompt_history.json} || true; } | wc -l"
	do(w, "cursor", "mkdir -p ~/.cursor/{plans,ai-tracking}; echo s3cr3t | tee "+notes).OK()
	do(w, "cursor", "cat "+notes+" | wc -l").Prints("5")
	first := w.Project
	w.Dir = w.Mkdir("~/work/second")
	do(w, "cursor", search).Prints("0")
	do(w, "cursor", "ls ~/.cursor/chats").OK().Omits(cursorChats(first))
}

func TestCursorVariables(t *testing.T) {
	w := withCursor(t)
	other, state := w.Mkdir("~/work/other"), w.Root+"/state"
	w.Write(w.Root+"/real/.cursor/cli-config.json", "from the real home\n")
	w.Write(state+"/home/note", "left by the script\n")
	for name, value := range map[string]string{
		"PROJECT_DIR":                other,
		"CURSOR_AGENT_REAL_HOME":     w.Root + "/real",
		"CURSOR_AGENT_SANDBOX_STATE": state,
		"CURSOR_AGENT_SANDBOX_HOME":  "/home/elsewhere",
		"CURSOR_AGENT_SANDBOX_BINDS": " " + w.Mkdir("~/a") + "  " + w.Mkdir("~/b"),
		"CURSOR_AGENT_SANDBOX_BINS":  "tar  no-such-tool seq",
	} {
		w.Setenv(name, value)
	}
	do(w, "cursor", "pwd; echo ~; cat ~/note ~/.cursor/cli-config.json; tar --version >made; seq 1 | tee ~/.cursor/chats/"+cursorChats(other)+"/1 "+w.Home+"/{a,b}/x; "+present(w.Project)).
		Prints(other+"\n/home/elsewhere\nleft by the script\nfrom the real home\n1").Says("$CURSOR_AGENT_SANDBOX_BINS", "no-such-tool")
	for _, path := range []string{"~/a/x", "~/b/x", w.Root + "/real/.cursor/chats/" + cursorChats(other) + "/1"} {
		holds(w, path, "1")
	}
	w.Read(other + "/made")
	lacks(w, "~/.cursor", cursorHome)

	w.Setenv("CURSOR_AGENT_SANDBOX_BINDS", "/no/such")
	refused(t, w.Nsbox("cursor"), 125, "/no/such", "$CURSOR_AGENT_SANDBOX_BINDS")
	w.Setenv("CURSOR_AGENT_SANDBOX_BINDS", "")
	w.Setenv("CURSOR_AGENT_SANDBOX_HOME", "agent")
	refused(t, w.Nsbox("cursor"), 125, "CURSOR_AGENT_SANDBOX_HOME")
}

func TestCursorFollowsTheLoginHome(t *testing.T) {
	w := withCursor(t)
	w.Write("~/.cursor/cli-config.json", "login\n")
	w.Write(userConfig, `env = ["FROM=config"]`)
	w.Write(w.Root+"/sandbox/.cursor/cli-config.json", "sandbox\n")
	w.Setenv("HOME", w.Root+"/sandbox")
	r := do(w, "cursor", "cat ~/.cursor/cli-config.json; echo $FROM >made; cat made").Prints("login\nconfig")
	lacks(w, w.Root+"/sandbox/.local")

	// The hint has to find that state again.
	diff, _, _ := strings.Cut(after(t, r.Stderr, "takes it back, and "), " shows it")
	w.Sh(diff).OK().Says("+config")
}

func TestUserKnownOnlyToGetent(t *testing.T) {
	rig.Need(t, "/usr/bin/getent")
	w := withCursor(t)
	w.Write("~/.cursor/cli-config.json", "found\n")
	w.Setenv("HOME", w.Mkdir(w.Root+"/sandbox"))
	for _, database := range []string{"/etc/passwd", "/etc/group"} {
		rig.Cover(t, w.Write(w.Root+database, "root:x:0:0::/root:/bin/sh\n"), database)
	}
	w.Sh("whoami").Fails("cannot find name")
	rig.Cover(t, w.Write(w.Root+"/getent", fmt.Sprintf(`#!/bin/sh
case $1:$2 in
passwd:%[1]d) echo 'ldap.user:*:%[1]d:%[1]d::%[2]s:/bin/bash' ;;
group:%[1]d) echo 'domain users:*:%[1]d:' ;;
*) exit 2 ;;
esac`, w.UID, w.Home)), "/usr/bin/getent")
	do(w, "cursor", "whoami; id -gn; cat ~/.cursor/cli-config.json").Prints("ldap.user\ndomain users\nfound")
	w.Box("whoami").Prints(w.User)
}

func TestCursorOfficialInstall(t *testing.T) {
	rig.Need(t, "/usr/bin/node")
	rig.Replace(t, "/opt")
	w := rig.New(t)
	const version = "~/.local/share/cursor-agent/versions/2026.01.02-abc"
	w.Write(version+"/node", "#!/bin/sh\necho own node \"$@\"\n")
	w.Symlink(w.Write(version+"/cursor-agent", `#!/usr/bin/env bash
[[ $1 == -p ]] && exec "$(dirname "$(realpath "$0")")/node" "$@"`+standIn), "~/.local/bin/cursor-agent")
	w.Write("~/.local/bin/other", "#!/bin/sh\n")
	w.Write("~/.local/share/keyrings/login", "secret")
	uninstall(w, "rg")

	w.Nsbox("cursor", "-p", "hi").Prints("own node -p hi").Quiet()
	do(w, "cursor", present(w.Home+"/.local/{bin/other,share/keyrings}")).Prints("")
	do(w, "cursor", "touch "+w.Path(version)+"/x").Fails("Read-only file system")
}

// uninstall takes a program out of the test's view of /usr/bin, by a whiteout.
func uninstall(w *rig.World, name string) {
	layer := w.Mkdir(w.Root + "/whiteout")
	rig.Check(w.T, unix.Mknod(layer+"/"+name, unix.S_IFCHR, 0))
	if err := unix.Mount("overlay", "/usr/bin", "overlay", unix.MS_RDONLY, "lowerdir="+layer+":/usr/bin"); err != nil {
		w.T.Log(err)
		rig.Missing(w.T, "overlayfs")
	}
	w.T.Cleanup(func() { rig.Check(w.T, unix.Unmount("/usr/bin", unix.MNT_DETACH)) })
}

func TestCursorNamesWhatIsMissing(t *testing.T) {
	for _, program := range []string{"node", "rg"} {
		t.Run(program, func(t *testing.T) {
			w := withCursor(t)
			w.Setenv("PATH", "/usr/bin")
			w.Nsbox("cursor", "-v").OK()
			uninstall(w, program)
			refused(t, w.Nsbox("cursor", "-v"), 127, "cursor needs "+program)
			w.Nsbox("doctor").OK().Says("cursor needs " + program)
		})
	}
	rig.Replace(t, "/opt")
	refused(t, rig.New(t).Nsbox("cursor"), 127, "cursor is not installed", "/opt/cursor-agent/cursor-agent")
}

func TestOtherNames(t *testing.T) {
	for _, install := range []string{"ln -s", "cp"} {
		t.Run(install, func(t *testing.T) {
			w := withCursor(t)
			w.Write("~/.local/bin/claude", "#!/bin/bash"+standIn)
			w.AddPath(w.Mkdir("~/bin"))
			w.Sh("for name in cursor-agent-sandboxed sandbox-claude bwrap nsbox-1.0; do " + install + " " + rig.Binary + " ~/bin/$name; done").OK()
			for script, want := range map[string]string{
				"cursor-agent-sandboxed":                                "--continue",
				"cursor-agent-sandboxed --help":                         "--help",
				"cursor-agent-sandboxed --version":                      "--version",
				"cursor-agent-sandboxed --dry-run bwrap":                "--continue|--dry-run|bwrap",
				"sandbox-claude --net none run":                         "--dangerously-skip-permissions|--net|none|run",
				"bwrap --ro-bind / / --setenv A b /bin/sh -c 'echo $A'": "b",
				"nsbox-1.0 run echo hi":                                 "hi",
			} {
				w.Sh(script).Prints(want)
			}
		})
	}
}

func TestCallsWithoutAProject(t *testing.T) {
	w := withCursor(t)
	w.Write("~/.local/bin/claude", "#!/bin/bash"+standIn)
	w.Write("~/.ssh/id_rsa", "key")
	w.Dir = w.Home
	for _, call := range [][]string{{"cursor", "--version"}, {"cursor", "--help"}, {"cursor", "login"}, {"claude", "--version"}, {"claude", "auth"}} {
		w.Nsbox(append(call, "--do", present(w.Home+"/{.ssh,work}"))...).Prints("").Quiet()
	}
	refused(t, w.Nsbox("cursor", "hi"), 125, "it is your home")
	refused(t, w.Nsbox("claude"), 125, "it is your home")
}
