//go:build linux && agents

package agents

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/model"
	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestThreeAgentsAtOnceInForks(t *testing.T) {
	rig.Need(t, "git")
	w := rig.New(t)
	// Each agent waits in its fork until the user has edited the original.
	server := claude.setUp(w, `set -e
		touch "$MEET/$LINE"; until [ -e "$MEET/go" ]; do sleep 0.05; done
		sed -i "${LINE}s|.*|// agent $LINE|" index.js
		node test.js >"passed$LINE"`)
	w.Setenv(codex.key, dummyKey)
	codex.connect(w, server.URL)
	w.Write(".gitignore", "node_modules\n")
	w.Write("node_modules/dep/index.js", "module.exports = 42\n")
	w.Write("test.js", "require('./index.js'); console.log(require('dep'))\n")
	w.Sh("seq 40 | sed 's|^|// |' >index.js; git init -q; git add .").OK()
	meet := w.Mkdir("~/meet")

	var running []*exec.Cmd
	var output [3]strings.Builder
	lines := []string{"10", "20", "30"}
	for i, a := range []agent{claude, codex, claude} {
		args := []string{"--fork", "f" + lines[i], "--rw", meet, "--env", "MEET=" + meet, "--env", "LINE=" + lines[i], a.name}
		cmd := w.Command(rig.Binary, append(args, a.turn...)...)
		cmd.Stdout, cmd.Stderr = &output[i], &output[i]
		rig.Check(t, cmd.Start())
		running = append(running, cmd)
	}
	for _, line := range lines {
		rig.Eventually(t, "the agent of line "+line, func() bool { return w.Exists(meet + "/" + line) })
	}
	w.Sh("sed -i '1s|.*|// user|' index.js; rm -r node_modules; touch ~/meet/go").OK()
	for i, cmd := range running {
		if err := cmd.Wait(); err != nil || !strings.Contains(output[i].String(), model.Answer) {
			t.Fatalf("%v: %v\n%s", cmd.Args, err, &output[i])
		}
	}
	w.Sh("! grep agent index.js").OK()
	for _, line := range lines {
		w.Nsbox("apply", "--yes", "f"+line).OK()
	}
	for _, line := range lines {
		w.Nsbox("apply", "f"+line).OK().Says("left to apply")
	}
	w.Sh("grep '[a-z]' index.js; cat passed*").Prints("// user\n// agent 10\n// agent 20\n// agent 30\n42\n42\n42")
	w.Nsbox("undo", "--yes").OK()
	w.Sh("grep '[a-z]' index.js; cat passed*").Prints("// user\n// agent 10\n// agent 20\n42\n42")

	// Codex's latest chat is that of the fork, though another ended later.
	w.Nsbox("--fork", "other", "codex", "exec", "the other fork's prompt").OK()
	heard := len(server.Requests())
	w.Nsbox("--fork", "f20", "codex", "exec", "resume", "--last", "go on").OK()
	for _, request := range server.Requests()[heard:] {
		if body := request.Body; strings.Contains(body, "other fork's prompt") || !strings.Contains(body, "script.sh") {
			t.Error("Codex has not resumed the fork's own chat")
		}
	}
}
