//go:build linux && agents

package agents

import (
	"slices"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/model"
	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestNoQuestionThatWasAnsweredOnTheHost(t *testing.T) {
	each(t, agents, func(t *testing.T, a agent) {
		w := rig.New(t)
		a.setUp(w, "true")
		if len(a.questions) > 0 {
			a.chat(w, a.questions, slices.Concat([]string{a.name}, a.unboxedUI, a.unboxed)...)
		}
		a.chat(w, nil, "nsbox", a.name)
	})
}

func TestNoQuestionThatWasAnsweredInTheBox(t *testing.T) {
	for name, test := range map[string]struct {
		agent
		options []string
	}{
		"claude":          {agent: claude},
		"claude --secret": {claude, []string{"--secret", claude.key}},
		"codex":           {agent: codex},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t)
			test.setUp(w, "true")
			command := slices.Concat([]string{"nsbox"}, test.options, []string{test.name})
			test.chat(w, test.questions, command...)
			w.Sh("touch ~/.claude.json ~/.codex/config.toml 2>/dev/null || true") // newer on the host, so copied in again
			test.chat(w, nil, command...)
		})
	}
}

// chat takes a turn in the terminal UI, which has to ask exactly these questions first.
// It returns what is left on the screen.
func (a agent) chat(w *rig.World, questions []question, command ...string) (screen string) {
	w.T.Helper()
	s := openScreen(w, command...)
	for _, q := range questions {
		s.await(q.text)
		s.press(q.yes...)
	}
	s.await(a.prompt)
	s.submit("howdy")
	s.await(model.Answer)
	s.submit("/quit")
	s.await("exited with 0")
	return s.text()
}
