//go:build linux && agents

package agents

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/model"
	"github.com/nsbox/nsbox/integration/internal/rig"
)

// In one chat, the agent meets three walls. Each time the user pastes the line that the model was sent.
func TestWallsAreLiftedInMidChat(t *testing.T) {
	w := rig.New(t)
	rig.Need(t, "curl", "python3")
	server := claude.setUp(w, "bash step.sh >result.tmp 2>&1; mv result.tmp result; cat result")
	internet := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the docs") }))
	t.Cleanup(internet.Close)
	w.Setenv("HTTP_PROXY", internet.URL)
	lib := w.Write("~/work/lib/file", "the library")

	chat := openScreen(w, "nsbox", "--net", "allow", "--host-port", server.URL[strings.LastIndexByte(server.URL, ':')+1:], "claude")
	for _, q := range claude.questions {
		chat.await(q.text)
		chat.press(q.yes...)
	}
	chat.await(claude.prompt)
	turns := 0
	turn := func(script string) string {
		t.Helper()
		turns++
		done := fmt.Sprint("end of turn ", turns)
		w.Write("step.sh", script+"\necho; echo "+done)
		chat.press("go", "Enter")
		rig.Eventually(t, done, func() bool { return server.Heard(done) })
		chat.await(model.Answer)
		return w.Read("result")
	}
	pane := openScreen(w, "bash", "--norc")
	paste := func(pattern, placeholder string) {
		t.Helper()
		for _, request := range slices.Backward(server.Requests()) {
			if line := regexp.MustCompile(pattern).FindStringSubmatch(request.Body); line != nil {
				pane.press(strings.ReplaceAll(line[1], "ABSOLUTE_PATH", placeholder), "Enter")
				return
			}
		}
		t.Fatalf("the model was sent nothing like %s", pattern)
	}
	lifted := func(script, want string, lift func()) {
		t.Helper()
		if got := turn(script); strings.Contains(got, want) {
			t.Fatalf("%s works from the start: %s", script, got)
		}
		lift()
		if got := turn(script); !strings.Contains(got, want) {
			t.Fatalf("%s still fails: %s\n%s", script, got, pane.text())
		}
	}

	turn("setsid python3 -m http.server -b 127.0.0.1 3000 &>/dev/null </dev/null & echo $! >server.pid")
	lifted("curl -fsS http://docs.test/", "the docs", func() {
		paste(`(nsbox allow --box \w+ docs\.test)`, "")
		pane.await("now has --allow-host")
	})
	lifted("cat "+lib, "the library", func() {
		paste(`(nsbox allow --box \w+ --ro ABSOLUTE_PATH)`, w.Path("~/work/lib"))
		pane.await("now has --ro")
	})
	// This is what husky init does. It works in the box at once, and on the host after a yes.
	if got := turn(`mkdir -p .husky/_; echo 'npm test' >.husky/pre-commit; git config core.hooksPath .husky/_; git config core.hooksPath`); !strings.Contains(got, ".husky/_") {
		t.Fatalf("the box lacks its own setting: %s", got)
	}
	w.Sh(`if git config core.hooksPath; then exit 1; fi; nsbox allow --yes $(nsbox allow --list | awk '/core.hookspath/ { print $1 }')`).OK()

	w.Sh("nsbox exec sh -c 'kill -0 $(cat server.pid)'; curl -fs --noproxy '*' http://127.0.0.1:3000/server.pid").Prints(strings.TrimSpace(w.Read("server.pid")))
	chat.press("/quit", "Enter")
	chat.await("Accept which?")
	chat.press("y", "Enter")
	chat.await("exited with 0")
	w.Sh("git config core.hooksPath; cat .husky/pre-commit").Prints(".husky/_\nnpm test")
}
