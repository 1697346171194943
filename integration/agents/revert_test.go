//go:build linux && agents

package agents

import (
	"fmt"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/model"
	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestOneTurnIsRevertedInMidChat(t *testing.T) {
	each(t, []agent{claude, codex}, func(t *testing.T, a agent) {
		w := rig.New(t)
		server := a.setUp(w, "bash ~/steps/next")
		w.Sh("seq 20 >numbers; mkdir docs; echo guide >docs/guide").OK()
		chat := openScreen(w, "nsbox", "--ro", w.Mkdir("~/steps"), a.name)
		for _, q := range a.questions {
			chat.await(q.text)
			chat.press(q.yes...)
		}
		chat.await(a.prompt)
		turn := func(prompt, script string) {
			t.Helper()
			done := fmt.Sprint("end of ", prompt)
			w.Write("~/steps/next", script+"\necho "+done)
			chat.press(prompt, "Enter")
			rig.Eventually(t, done, func() bool { return server.Heard(done) })
			chat.await(model.Answer)
		}
		turn("spell one", "sed -i s/^1$/one/ numbers")
		turn("tidy up", "rm -r docs; sed -i s/^10$/ten/ numbers")
		turn("spell twenty", "sed -i s/^20$/twenty/ numbers")

		const state = "echo $(grep '[a-z]' numbers; cat docs/guide)"
		w.Sh("nsbox sessions | grep -F 1.2").OK().Says("tidy up")
		w.Nsbox("revert", "1.2", "--yes").OK()
		w.Sh(state).Prints("one twenty guide")

		turn("go on", "echo more >>docs/guide")
		w.Sh(state).Prints("one twenty guide more")
		if !server.Heard("took back the changes of turn 1.2") {
			t.Error("the model was not told of the revert")
		}
		chat.press("/quit", "Enter")
		chat.await("exited with 0")
	})
}
