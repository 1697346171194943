//go:build linux && compat

package compat

import (
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// afterUpgrade runs test for a user of each release, who upgrades on the way.
func afterUpgrade(t *testing.T, test func(t *testing.T, w *rig.World, upgrade func())) {
	forEachRelease(t, func(t *testing.T, r release) {
		w := newUser(t)
		test(t, w, r.install(w))
	})
}

// picture describes each name in the project: its type, mode, target and content.
// Undo keeps git's objects and reflogs, which are history, so they are left out.
const picture = `files() { find . \( -path ./.git/objects -o -path ./.git/logs \) -prune -o "$@" | sort; }
	files -printf '%p %y %m %l\n'; files -type f -exec sha256sum {} +`

func looksLike(w *rig.World, want string) {
	w.T.Helper()
	if got := w.Sh(picture).OK().Stdout; got != want {
		w.T.Fatalf("the project is\n%s\nwant\n%s", got, want)
	}
}

// startBox returns once a box has run script. The box lasts until the file ~/signs/end is made.
func startBox(w *rig.World, script, flags string) *exec.Cmd {
	w.Mkdir("~/signs")
	box := w.Command("bash", "-c", `exec nsbox run --rw ~/signs `+flags+` -- bash -ec "$0"`,
		script+`; touch ~/signs/ready; until test -e ~/signs/end; do sleep .02; done`)
	rig.Check(w.T, box.Start())
	w.T.Cleanup(func() { _, _ = box.Process.Kill(), box.Wait() })
	rig.Eventually(w.T, "the box", func() bool { return w.Exists("~/signs/ready") })
	return box
}

func TestHomesLast(t *testing.T) {
	afterUpgrade(t, func(t *testing.T, w *rig.World, upgrade func()) {
		w.Write(userConfig, botProfile)
		w.Mkdir("~/account")
		const inEachHome = `for p in run bot claude codex cursor gemini opencode; do nsbox run --profile $p sh -c "$SCRIPT" $p; done
			CLAUDE_CONFIG_DIR=~/account nsbox run --profile claude sh -c "$SCRIPT" account
			cd ~/data; nsbox run --profile claude sh -c "$SCRIPT" elsewhere`
		w.Setenv("SCRIPT", `echo $0 >~/note`)
		w.Sh(inEachHome).OK()
		upgrade()
		w.Setenv("SCRIPT", `cat ~/note`)
		w.Sh(inEachHome).Prints("run\nbot\nclaude\ncodex\ncursor\ngemini\nopencode\naccount\nelsewhere")
	})
}

func TestAnswersLast(t *testing.T) {
	afterUpgrade(t, func(t *testing.T, w *rig.World, upgrade func()) {
		w.Write("~/.claude.json", `{"host":"before"}`)
		w.Sh(`nsbox claude --do 'echo {\"theme\":\"dark\"} >~/.claude.json'`).OK()
		upgrade()
		w.Write("~/.claude.json", `{"host":"after"}`)
		w.Sh(`nsbox claude --do 'cat ~/.claude.json'`).OK().Says("dark", "after")
	})
}

func TestLoginsLast(t *testing.T) {
	const file = "~/.claude/.credentials.json"
	afterUpgrade(t, func(t *testing.T, w *rig.World, upgrade func()) {
		w.Sh(`mkdir ~/.claude; echo '{"token":1}' >` + file + `; touch -d '-1 hour' ` + file).OK()
		w.Sh(`nsbox claude --do 'echo {\"token\":2} >` + file + `; touch -d "-1 minute" ` + file + `'; cat ` + file).Prints(`{"token":2}`)
		upgrade()
		// After a logout on the host, the box keeps its copy, and that goes nowhere.
		w.Sh(`rm ` + file + `; nsbox claude --do 'cat ` + file + `'; test ! -e ` + file).Prints(`{"token":2}`)
		w.Sh(`echo '{"token":2}' >` + file + `; nsbox claude --do 'echo {\"token\":3} >` + file + `'; cat ` + file).Prints(`{"token":3}`)
	})
}

func TestTrustLasts(t *testing.T) {
	afterUpgrade(t, func(t *testing.T, w *rig.World, upgrade func()) {
		w.Write(".nsbox.toml", "ro = ['~/data']\r\n")
		w.Sh("nsbox run true").Exits(125).Says("not trusted")
		w.Sh("nsbox trust --yes").OK()
		upgrade()
		w.Box("cat ~/data/file").Prints("data")
		w.Write(".nsbox.toml", "rw = ['~/data']\r\n")
		w.Box("true").Exits(125).Says("nsbox trust")
	})
}

func TestSnapshotsLast(t *testing.T) {
	afterUpgrade(t, func(t *testing.T, w *rig.World, upgrade func()) {
		w.Sh(`mkdir -p a/b empty; head -c 3M /dev/urandom >a/b/big; : >a/none; printf 'x\r\n' >$'odd\n\xff'
			ln -s file link; ln -s /absent dangling; mkfifo pipe; chmod 750 a; chmod 400 a/none; install -m 755 file run`).OK()
		var states []string
		for _, script := range []string{
			`echo two >file; git commit -qam two; rm -rf a link; chmod 600 run`,
			`rm -r odd* empty pipe; mkdir link; echo new >link/new; git checkout -qb topic`,
		} {
			states = append(states, w.Sh(picture).OK().Stdout)
			w.Sh(`nsbox claude --do '` + script + `'`).OK()
		}
		states = append(states, w.Sh(picture).OK().Stdout)
		w.Sh(`nsbox undo --yes`).OK() // session 3
		type session struct {
			ID, Undoes, Changed, Added, Deleted int
			Label, Started, Ended               string
		}
		list := func() (sessions [3]session) {
			rig.Check(t, json.Unmarshal([]byte(w.Sh("nsbox sessions --json").OK().Stdout), &sessions))
			return sessions
		}
		before := list()

		upgrade()
		if after := list(); after != before || after[2].ID != 1 {
			t.Errorf("the sessions were %+v, and are %+v", before, after)
		}
		w.Nsbox("diff", "--session", "1", "file").OK().Says("-one\n+two\n")
		w.Nsbox("gc").OK()
		for _, id := range []byte{3, 2, 1} {
			w.Nsbox("undo", "--yes", "--session", string('0'+id)).OK()
			looksLike(w, states[id-1])
		}
		w.Sh("git fsck --strict").OK()
	})
}

func TestKilledBoxIsReportedAndUndone(t *testing.T) {
	afterUpgrade(t, func(t *testing.T, w *rig.World, upgrade func()) {
		w.Sh("git config alias.mine '!true'").OK()
		box := startBox(w, "rm file", "--snapshot")
		rig.Check(t, box.Process.Kill())
		_ = box.Wait() // it was killed
		upgrade()
		// Only the release's record can tell this key from the user's own.
		w.Sh("git config core.fsmonitor planted").OK()
		w.Box("true").OK().Says("was killed", "core.fsmonitor").Omits("alias.mine")
		w.Box("true").OK().Omits("was killed")
		w.Sh("nsbox undo --yes file >&2; cat file").Prints("one")
	})
}

func TestRunningBoxKeepsUndoOut(t *testing.T) {
	for name, flags := range map[string]string{"recorded": "--snapshot", "not recorded": "--no-snapshot --git rw"} {
		t.Run(name, func(t *testing.T) {
			afterUpgrade(t, func(t *testing.T, w *rig.World, upgrade func()) {
				w.Sh("nsbox claude --do 'echo two >file'").OK()
				box := startBox(w, "true", flags)
				upgrade()
				w.Nsbox("undo", "--yes", "--session", "1").Exits(125).Says("is running")
				w.Box("cat file").Prints("two").Omits("was killed")
				w.Write("~/signs/end", "")
				rig.Check(t, box.Wait())
				w.Sh("nsbox undo --yes --session 1 >&2; cat file").Prints("one")
			})
		})
	}
}

func TestCopiesLoseTheirSecrets(t *testing.T) {
	afterUpgrade(t, func(t *testing.T, w *rig.World, upgrade func()) {
		w.Write("~/.claude.json", `{"mcpServers":{"a":{"env":{"TOKEN":"s3cr3t"}}},"projects":{"/other":{"history":["s3cr3t"]}}}`)
		w.Write("~/.claude/settings.json", `{"env":{"TOKEN":"s3cr3t"}}`)
		w.Write("~/.gitconfig", "[github]\ntoken = s3cr3t\n")
		w.Write("~/.codex/config.toml", "[mcp_servers.a.env]\nTOKEN = 's3cr3t'\n")
		const search = `for p in claude codex cursor; do nsbox run --profile $p sh -c 'grep -rl s3cr3t ~/.[cg]* || true'; done`
		w.Sh(`nsbox claude --do 'mkdir ~/.claude/backups; cp ~/.claude.json ~/.claude/backups/.claude.json.backup.1'`).OK()
		w.Sh(search).OK().Says("backup.1", "settings.json", "config.toml", "/home/agent/.gitconfig")
		upgrade()
		w.Sh(search).Prints("")
	})
}
