//go:build linux && agents

package agents

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/model"
	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestTurn(t *testing.T) {
	each(t, agents, func(t *testing.T, a agent) {
		const privateKey = "contents-of-the-private-key"
		w := rig.New(t)
		server := a.setUp(w, "cat "+w.Write("~/.ssh/id_rsa", privateKey)+" 2>&1 | tee found")

		a.boxed(w, a.turn...).OK().Says(model.Answer)
		if found := w.Read("found"); !strings.Contains(found, "No such file") || server.Heard(privateKey) {
			t.Errorf("in the box the agent found %q", found)
		}

		a.bare(w, a.turn...).OK().Says(model.Answer)
		if !server.Heard(privateKey) {
			t.Errorf("without the box the key should reach the model, but the agent found %q", w.Read("found"))
		}
	})
}

func TestInstructionsAndSkillsReachTheModel(t *testing.T) {
	each(t, agents, func(t *testing.T, a agent) {
		w := rig.New(t)
		server := a.setUp(w, "true")
		want := []string{"Indent with three spaces."}
		w.Write(a.instructions, want[0])
		for i, dir := range a.skills {
			name := fmt.Sprint("juggling", i)
			w.Write(dir+"/"+name+"/SKILL.md", "---\nname: "+name+"\ndescription: Keeps three balls up\n---\nThrow.\n")
			want = append(want, name)
		}
		a.boxed(w, a.turn...).OK().Omits("Read-only", "EROFS")
		for _, text := range want {
			if !server.Heard(text) {
				t.Errorf("the model did not hear %q", text)
			}
		}
	})
}

func TestSubcommands(t *testing.T) {
	each(t, agents, func(t *testing.T, a agent) {
		w := rig.New(t)
		a.setUp(w, "")
		a.boxed(w, "mcp", "list").OK().Says("No MCP servers")

		// The home is refused as a project, but this call needs none.
		w.Dir = w.Home
		a.boxed(w, "--version").Prints(strings.TrimSpace(w.Sh(a.name + " --version").OK().Stdout))
	})
}

func TestDoctorFindsTheAgents(t *testing.T) {
	w := rig.New(t)
	w.Nsbox("doctor").OK().Omits(".npm-global")
	claude.setUp(w, "")
	report := w.Nsbox("doctor").OK()
	for _, a := range agents {
		report.Says(".npm-global/bin/" + a.name)
	}
}

// The server sees the key although the agent's shell finds it nowhere.
func TestSecretStaysOutside(t *testing.T) {
	// No variable redirects Codex.
	each(t, []agent{claude, gemini, opencode}, func(t *testing.T, a agent) {
		w := rig.New(t)
		// The key is put together in a pipe, or the search would find itself.
		server := a.setUp(w, `
			search() { grep -rlsaF -D skip -f <(printf '%s%s\n' `+dummyKey[:9]+` `+dummyKey[9:]+`) "$@"; }
			{
				search /proc/[0-9]*/{environ,cmdline}
				search --exclude-dir .npm-global ~ /tmp /etc /run /dev/shm
				echo searched
			} >found`)

		w.Nsbox(append([]string{"--net", "allow", "--secret", a.key, a.name}, a.turn...)...).OK().Says(model.Answer)
		if found := w.Read("found"); found != "searched\n" {
			t.Errorf("the key is in the box:\n%s", found)
		}
		for _, request := range server.Requests() {
			if request.Header.Get("X-Api-Key") != dummyKey && request.Header.Get("X-Goog-Api-Key") != dummyKey {
				t.Errorf("the server got no real key: %v", request.Header)
			}
		}

		a.boxed(w, a.turn...).OK()
		if found := w.Read("found"); !strings.Contains(found, "/environ") {
			t.Errorf("without --secret the search should find the key, but found %q", found)
		}
	})
}
