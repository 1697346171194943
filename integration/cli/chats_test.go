//go:build linux

package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func slug(dir string) string { return regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(dir, "-") }

func chatFolder(dir string) string { return "~/.claude/projects/" + slug(dir) }

func chatIn(dir string) string { return fmt.Sprintf(`{"cwd":%q}`, dir) }

// startChat is a script that begins a chat, as Claude would in dir.
func startChat(dir, id string) string {
	return fmt.Sprintf("mkdir -p %s; echo '%s' >%[1]s/%[3]s.jsonl; ", chatFolder(dir), chatIn(dir), id)
}

func TestProjectsWithOneFolderName(t *testing.T) {
	for _, names := range [][2]string{{"客户", "开源"}, {"a/b", "a-b"}} {
		w := withClaude(t)
		first, second := w.Mkdir("~/s/"+names[0]), w.Mkdir("~/s/"+names[1])
		chats := chatFolder(first)
		w.Sh(startChat(first, "first")).OK()

		w.Dir = second
		do(w, "claude", startChat(second, "second")+"ls "+chats).Prints("second.jsonl").Says("one folder", "does not share")
		do(w, "claude", "ls "+chats).Prints("second.jsonl")
		w.Sh("ls " + chats).Prints("first.jsonl")

		// The chats of a project that is gone are still not this one's.
		w.Sh("rm -r " + first + " " + stateDir).OK()
		do(w, "claude", startChat(second, "third")+"ls "+chats).Prints("third.jsonl")
	}
}

func TestCursorKeepsOtherProjectsOut(t *testing.T) {
	w := withCursor(t)
	const other = "~/.cursor/projects/home-me-other"
	w.Write(other+"/mcp-auth.json", "token")
	do(w, "cursor", "cat "+other+"/mcp-auth.json").Fails("No such file")
	do(w, "cursor", "mkdir -p "+other+"; echo planted >"+other+"/mcp-approvals.json").OK()
	lacks(w, other+"/mcp-approvals.json")
}

func TestClaudeMemoryIsTheRepositorys(t *testing.T) {
	w := withClaude(t)
	w.Sh("git init -q; git -c user.name=a -c user.email=a@b commit -qm a --allow-empty; git worktree add -q ../linked").OK()
	main := chatFolder(w.Project)
	w.Write(main+"/memory/MEMORY.md", "old\n")
	w.Write(main+"/chat.jsonl", chatIn(w.Project))
	w.Dir = w.Path("~/work/linked")
	do(w, "claude", "ls "+main+"; echo new >>"+main+"/memory/MEMORY.md").Prints("memory")
	holds(w, main+"/memory/MEMORY.md", "old\nnew")
}

func TestClaudeWorktreeChatsAndBackupsCross(t *testing.T) {
	w := withClaude(t)
	const backups = "~/.claude/file-history/"
	worktree := w.Project + "/.claude/worktrees/feat"
	w.Sh(startChat(w.Project, "outside") + startChat(w.Home+"/other", "foreign")).OK()
	w.Write(backups+"outside/a@v1", "host")
	w.Write(backups+"foreign/a@v1", "secret")

	do(w, "claude", startChat(worktree, "inside")+startChat(w.Project, "foreign")+"cd "+backups+`; ls
		mkdir inside foreign; echo box | tee inside/a@v1 foreign/b@v1 outside/a@v{1,2} >/dev/null; echo >>`+chatFolder(w.Project)+"/outside.jsonl").Prints("outside")
	holds(w, chatFolder(worktree)+"/inside.jsonl", chatIn(worktree))
	w.Sh("cd " + backups + "; grep -r . * | sort").Prints("foreign/a@v1:secret\ninside/a@v1:box\noutside/a@v1:host\noutside/a@v2:box")

	w.Sh("echo more >>" + chatFolder(worktree) + "/inside.jsonl").OK()
	do(w, "claude", "tail -n1 "+chatFolder(worktree)+"/inside.jsonl; ls "+backups+"foreign").Prints("more\nb@v1")
}

func TestLastLineResumesInTheSameBox(t *testing.T) {
	rig.Need(t, "script")
	w := rig.New(t)
	w.Write("~/.local/bin/claude", "#!/bin/bash\n"+startChat(w.Project, "chat-1")+`echo "$(uname -n) $A: $*"; touch made-$RANDOM`)
	lastLine := func(command string) (string, rig.Result) {
		r := w.Run(w.Command("script", "-qec", command, "/dev/null")).OK()
		lines := strings.Split(strings.TrimSpace(r.Stdout), "\n")
		if strings.Count(r.Stdout, "nsbox: ")+strings.Count(r.Stdout, "hint: ") > 3 {
			t.Errorf("a usual exit has more than three lines:\n%s", r.Stdout)
		}
		return strings.TrimPrefix(lines[len(lines)-1], "nsbox: to resume inside the box, run: "), r
	}
	resume, _ := lastLine("nsbox --env 'A=two words' --net none --all-bins claude 'a prompt' --permission-mode plan")
	again, r := lastLine(resume)
	r.Says("sandbox two words: --resume chat-1 --permission-mode plan\r\n")
	if again != resume {
		t.Errorf("%q became %q", resume, again)
	}
	w.Nsbox("claude").OK().Omits("--resume")
}

func TestBackgroundIsRefused(t *testing.T) {
	refused(t, withClaude(t).Nsbox("claude", "--bg", "a task"), 125, "--bg", "background")
}
