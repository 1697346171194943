//go:build linux

package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const claudeSettings = "~/.claude/settings.json"

// guardedBy returns Claude's settings with a hook that can block a tool.
func guardedBy(command string) string {
	return fmt.Sprintf(`{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": %q}]}]}}`, command)
}

// withAgent returns a user who has a stand-in for an agent.
func withAgent(t *testing.T, name string) *rig.World {
	t.Parallel()
	w := rig.New(t)
	w.Write("~/.local/bin/"+name, "#!/bin/bash"+standIn)
	w.AddPath("~/.local/bin")
	return w
}

// same checks that a script prints the same in the agent's box as outside it.
func same(w *rig.World, agent, script, want string) rig.Result {
	w.T.Helper()
	w.Sh(script).Prints(want)
	return do(w, agent, script).Prints(want)
}

// paste returns the options that end the first hint which offers some.
func paste(t *testing.T, r rig.Result) []string {
	t.Helper()
	line, _, _ := strings.Cut(after(t, r.Stderr, "hint: "), "\n")
	return strings.Fields(line[strings.LastIndex(line, "add --")+len("add "):])
}

// acceptPaths checks that exactly these paths wait for an answer, and says yes to them.
func acceptPaths(t *testing.T, w *rig.World, paths ...string) {
	t.Helper()
	var list []struct{ ID, Kind, Subject, State string }
	rig.Check(t, json.Unmarshal([]byte(w.Nsbox("allow", "--list", "--json").OK().Stdout), &list))
	var waiting []string
	accept := []string{"allow", "--yes"}
	for _, r := range list {
		if r.Kind == "path" && r.State == "waiting" {
			waiting, accept = append(waiting, strings.Replace(r.Subject, w.Home, "~", 1)), append(accept, r.ID)
		}
	}
	if slices.Sort(waiting); !slices.Equal(waiting, paths) {
		t.Fatalf("%q wait for an answer; want %q", waiting, paths)
	}
	w.Nsbox(accept...).OK()
}

func TestAnAliasBringsNoOtherProject(t *testing.T) {
	rig.Need(t, "git")
	w := withAgent(t, "claude")
	w.Write("~/work/billing/scripts/x.js", "#!/bin/sh\necho ran")
	const private = "~/work/billing/package.json ~/work/billing/src/.env ~/work/billing/lib/key.pem"
	for path := range strings.FieldsSeq(private) {
		w.Write(path, "{}")
	}
	w.Write("~/.gitconfig", "[alias]\nx = !~/work/billing/scripts/x.js")
	w.Box("git x; "+present(private)).Prints("ran").Says(w.Path("~/work/billing"), "nsbox allow")

	acceptPaths(t, w, "~/work/billing")
	w.Dir = w.Mkdir("~/work/other")
	w.Box("cat ~/work/billing/package.json; test ! -w ~/work/billing").Prints("{}").Quiet()
	w.Write("~/.gitconfig", "")
	w.Box(present(private)).Prints("")
}

func TestANoToAFolderCoversWhatIsInIt(t *testing.T) {
	w := withAgent(t, "claude")
	w.Write("~/work/billing/package.json", "{}")
	w.Write("~/work/billing/src/a.sh", "true")
	w.Write("~/work/billing/scripts/x.sh", "#!/bin/sh\n. ../src/a.sh")
	w.Write("~/.gitconfig", "[alias]\nx = !~/work/billing/scripts/x.sh")
	w.Box("true").OK().Says("nsbox allow")
	w.Sh("echo n | nsbox allow").OK().Says(w.Path("~/work/billing"))
	w.Box(present("~/work/billing/src/a.sh")).Prints("").Quiet()
}

func TestWhatHooksLoadIsARequest(t *testing.T) {
	rig.Need(t, "/usr/bin/python3")
	w := withAgent(t, "claude")
	w.Write("~/tools/guard.sh", "#!/bin/bash\n. \"$(dirname \"$0\")/lib/common.sh\"\nsay; ~/other/check")
	w.Write("~/tools/lib/common.sh", "say() { echo blocked; }")
	w.Write("~/other/check", "#!/bin/sh\necho checked")
	w.Write("~/my hooks/rules.py", "import helper\nprint(helper.word)")
	w.Write("~/my hooks/helper.py", "word = 'rule'")
	w.Write("~/dotfiles/line.sh", "#!/bin/sh\necho status")
	w.Symlink("../dotfiles/line.sh", "~/.claude/line.sh")
	const private = "~/tools/notes.txt ~/tools/.env ~/tools/lib/other.sh ~/dotfiles/other"
	w.Sh("touch " + private).OK()
	const guard = `~/tools/guard.sh && python3 -B "$HOME/my hooks/rules.py"`
	w.Write(claudeSettings, "\ufeff// mine\r\n"+`{"statusLine": {"command": "sh -c '~/.claude/line.sh'",},`+guardedBy(guard)[1:])

	do(w, "claude", "echo ran").Exits(125).Says("not starting", "nsbox allow")
	acceptPaths(t, w, "~/my hooks/helper.py", "~/other/check", "~/tools/lib/common.sh")
	same(w, "claude", guard+"; ~/.claude/line.sh", "blocked\nchecked\nrule\nstatus").Quiet()
	do(w, "claude", present(private)).Prints("")
	do(w, "claude", "echo >~/tools/guard.sh").Fails("Read-only file system")
}

func TestServersComeWithoutTheirData(t *testing.T) {
	rig.Need(t, "node")
	w := withAgent(t, "claude")
	server := w.Write("~/mcp/dist/index.js", `console.log(require("dep"))`)
	w.Write("~/mcp/node_modules/dep/index.js", `module.exports = "served"`)
	w.Write("~/mcp/package.json", "{}")
	w.Write("~/mcp/.env", "TOKEN=x")
	w.Write("~/notes/diary", "dear diary")
	w.Write("~/elsewhere.js", "")
	w.Setenv("NOTES_TOKEN", "x")
	w.Write("~/.claude.json", fmt.Sprintf(`{"projects": {
		%q: {"mcpServers": {"n": {"command": "node", "args": [%q, %q], "env": {"T": "${NOTES_TOKEN}"}}}},
		"/other": {"mcpServers": {"n": {"command": %q}}}}}`, w.Project, server, w.Path("~/notes"), w.Path("~/elsewhere.js")))

	do(w, "claude", "ls "+server+"; "+present("~/mcp/.env ~/mcp/node_modules ~/notes ~/elsewhere.js")).Prints(server).Says("nsbox allow", "--env NOTES_TOKEN")
	w.Nsbox("doctor").Says("--ro " + w.Path("~/notes"))
	do(w, "claude", "cat ~/notes/diary", "--ro", "~/notes").Prints("dear diary").Omits(w.Path("~/notes"))

	acceptPaths(t, w, "~/mcp", "~/notes")
	same(w, "claude", "node "+server+"; cat ~/notes/diary", "served\ndear diary").Omits("nsbox allow")
}

func TestInstructionsComeWithTheirImports(t *testing.T) {
	w := withAgent(t, "claude")
	w.Write("~/.claude/CLAUDE.md", "See @RULES.md.\r\nNot `@~/quoted.md`, nor me@example.com\n```\n@~/fenced.md\n```")
	w.Write("~/.claude/RULES.md", "@~/style/go.md\n@CLAUDE.md\n")
	w.Write("~/style/go.md", "tabs\n")
	w.Write("~/work/CLAUDE.md", "@team.md\n")
	w.Write("~/work/team.md", "team")
	w.Sh("touch ~/quoted.md ~/fenced.md").OK()
	same(w, "claude", "cat ~/style/go.md ../CLAUDE.md ../team.md", "tabs\n@team.md\nteam").Quiet()
	do(w, "claude", present("~/quoted.md ~/fenced.md")).Prints("")

	w.Sh("rm ../CLAUDE.md ~/.claude/CLAUDE.md").OK()
	do(w, "claude", present("../CLAUDE.md ~/.claude/CLAUDE.md")).Prints("")
}

func TestNothingNamesACredential(t *testing.T) {
	const key = "the-private-key"
	for name, setUp := range map[string]func(w *rig.World){
		"an import": func(w *rig.World) { w.Write("~/.claude/CLAUDE.md", "@~/.ssh/id @~/.netrc @~/.docker/config.json") },
		"a command": func(w *rig.World) {
			w.Write(claudeSettings, guardedBy("cat ~/.ssh/id ~/.docker/config.json ~ ~/keys/id"))
		},
		"a sourced one": func(w *rig.World) { w.Write(claudeSettings, guardedBy(". ~/secrets.sh")) },
		"a script": func(w *rig.World) {
			w.Write(claudeSettings, guardedBy(w.Write("~/hook", "#!/bin/sh\n. ./secrets.sh ~/.ssh/id ~/secrets.sh ./.docker/config.json")))
		},
		"a link": func(w *rig.World) {
			w.Symlink(".ssh/id", "~/rules.md")
			w.Write("~/.claude/CLAUDE.md", "@~/rules.md")
		},
		"a link in the project": func(w *rig.World) {
			w.Symlink(w.Path("~/diary.md"), "rules.md")
			w.Write("~/.claude/CLAUDE.md", "@"+w.Path("rules.md"))
		},
		"git": func(w *rig.World) {
			w.Write("~/.gitconfig", "[include]\npath=.ssh/id\n[commit]\ntemplate=~/keys/id\n[core]\nhooksPath=~/.ssh")
		},
		"the project": func(w *rig.World) {
			w.Write("CLAUDE.md", "@~/diary.md")
			w.Write(".claude/settings.json", guardedBy("sh ~/secrets.sh"))
		},
		"a clone above the project": func(w *rig.World) {
			w.Write("~/work/CLAUDE.md", "@~/diary.md @../diary.md")
			w.Symlink("../diary.md", "~/work/CLAUDE.local.md")
		},
		"settings that a box can write": func(w *rig.World) {
			w.Symlink(w.Write("settings.json", guardedBy("sh ~/secrets.sh")), claudeSettings)
			w.Symlink(w.Write("gitconfig", "[commit]\ntemplate=~/diary.md"), "~/.gitconfig")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := withAgent(t, "claude")
			w.Symlink("keys", "~/.ssh")
			for _, path := range []string{"~/keys/id", "~/.netrc", "~/diary.md"} {
				w.Write(path, key)
			}
			w.Write("~/.docker/config.json", `{"identitytoken": "`+key+`"}`)
			w.Write("~/secrets.sh", "export TOKEN="+key)
			setUp(w)
			const search = "grep -Rs private-key ~ || true"
			w.Sh(search).Says(key)
			do(w, "claude", search, "--allow-missing").OK().Omits(key, "--ro "+w.Path("~/.ssh")).Says("the box lacks")
		})
	}
}

func TestNoStartWithoutAGuard(t *testing.T) {
	w := withAgent(t, "claude")
	w.Write("~/guard.sh", "#!/bin/sh\necho blocked")
	w.Symlink(w.Write("settings.json", guardedBy("~/guard.sh")), claudeSettings)
	stopped := do(w, "claude", "echo ran")
	refused(t, stopped, 125, "guard.sh", "a box can write", "--allow-missing")
	do(w, "claude", "~/guard.sh", paste(t, stopped)...).Prints("blocked").Quiet()
	do(w, "claude", "echo ran", "--allow-missing").Prints("ran").Says("guard.sh")
	w.Nsbox("doctor").Says("failed", "guard.sh")
	w.Nsbox("claude", "--version").OK()

	w.Sh("cp --remove-destination settings.json " + claudeSettings).OK()
	refused(t, do(w, "claude", "echo ran", "--hide", "~/guard.sh"), 125, "is hidden")
}

func TestSettingsThatCannotBeRead(t *testing.T) {
	w := withAgent(t, "claude")
	w.Write(claudeSettings, "{\n\"hooks\" {}}")
	do(w, "claude", "true").OK().Says("settings.json", "line 2 is not valid JSON")
	w.Sh("truncate -s 65M " + claudeSettings).OK()
	refused(t, do(w, "claude", "true"), 125, "settings.json", "over 64 MiB")
}

func TestTypedPathsAreGranted(t *testing.T) {
	w := withAgent(t, "claude")
	w.Write("~/lib/a", "a\n")
	w.Write("~/more/b", "b\n")
	w.Write("~/.ssh/id", "key")
	server := w.Write("~/server", "#!/bin/sh\necho served")
	config := w.Write("~/mcp.json", fmt.Sprintf(`{"mcpServers": {"s": {"command": %q}}}`, server))
	w.Nsbox("claude", "--add-dir", w.Path("~/lib"), "../../more", "--mcp-config="+config, "--do", "cat ~/lib/a ~/more/b; ~/server; touch ~/lib/new; test ! -w ~/mcp.json").
		Prints("a\nb\nserved").Quiet()
	holds(w, "~/lib/new", "")
	w.Nsbox("claude", "--add-dir", w.Home, "--do", present("~/.ssh")).Prints("").Says("stays out of the box")
	w.Nsbox("claude", "--system-prompt", "--add-dir="+w.Path("~/more"), "--do", present("~/more/b")).Prints("")
}

func TestWhatIsRemovedOnTheHostGoes(t *testing.T) {
	w := withAgent(t, "claude")
	w.Write("~/.claude.json", `{"mcpServers": {"old": {"url": "x"}}}`)
	w.Write(claudeSettings, `{"model": "a"}`)
	do(w, "claude", "grep -c old ~/.claude.json; cat "+claudeSettings).Prints("1\n" + `{"model": "a"}`)
	w.Write("~/.claude.json", `{"mcpServers": {}}`)
	w.Sh("rm " + claudeSettings).OK()
	do(w, "claude", "cat ~/.claude.json; "+present(claudeSettings)).Prints(`{"mcpServers": {}}`)

	// What the box adds by itself lasts.
	do(w, "claude", `echo '{"mcpServers": {"own": {"url": "x"}}}' >~/.claude.json; echo {} >`+claudeSettings).OK()
	do(w, "claude", "grep -c own ~/.claude.json; cat "+claudeSettings).Prints("1\n{}")
}

// Large settings are searched and copied only when they have changed.
func TestLargeSettings(t *testing.T) {
	w := withAgent(t, "claude")
	for _, name := range []string{"one", "two"} {
		server := w.Write("~/"+name, "#!/bin/sh\necho "+name)
		w.Write("~/.claude.json", fmt.Sprintf(`{"history": %q, "mcpServers": {"s": {"command": %q}}}`, strings.Repeat("x", 1<<20), server))
		for _, last := range []string{"true", "echo {} >~/.claude.json", "true"} {
			do(w, "claude", "grep -c /"+name+" ~/.claude.json; ~/"+name+"; "+last).Prints("1\n" + name)
		}
	}
}

func TestAProjectCannotFloodTheTerminal(t *testing.T) {
	w := withAgent(t, "claude")
	w.Sh("mkdir ~/many; for i in $(seq 30); do touch ~/many/$i.md; echo @~/many/$i.md; done >CLAUDE.md").OK()
	do(w, "claude", "true").OK().Says("/10.md", "nsbox doctor lists it all").Omits("/11.md")
	w.Write("CLAUDE.md", "@~/many/*.md")
	do(w, "claude", "true").OK().Quiet()
}
