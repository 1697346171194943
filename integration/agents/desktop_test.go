//go:build linux && agents

package agents

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/model"
	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestClaudeOnTheDesktop(t *testing.T) {
	w := rig.New(t)
	server := claude.setUp(w, "xclip -selection clipboard -o >pasted 2>&1; true")
	w.StartDisplay()
	var connected atomic.Bool
	editor := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Claude-Code-Ide-Authorization") == "the-token" {
			connected.Store(true)
		}
	}))
	defer editor.Close()
	port := func(url string) string { return url[strings.LastIndexByte(url, ':')+1:] }
	lock := w.Write("~/.claude/ide/"+port(editor.URL)+".lock",
		fmt.Sprintf(`{"pid":%d,"workspaceFolders":[%q],"ideName":"Editor","transport":"ws","authToken":"the-token"}`, os.Getpid(), w.Project))

	s := openScreen(w, "nsbox", "--net", "allow", "--host-port", port(server.URL), "--clipboard", "--ide", "claude")
	for _, q := range claude.questions {
		s.await(q.text)
		s.press(q.yes...)
	}
	s.await(claude.prompt)
	rig.Eventually(t, "Claude to call the editor", connected.Load)
	w.Copy("image/png", w.PNG())
	s.press("C-v")
	s.await("[Image #1]")
	w.Copy("UTF8_STRING", "the marmalade password")
	s.press("C-v", "hi", "Enter")
	s.await(model.Answer)
	if !server.Heard(`"media_type":"image/png"`) {
		t.Error("the model got no image")
	}
	if pasted := w.Read("pasted"); server.Heard("marmalade") || !strings.Contains(pasted, "only for an image") {
		t.Errorf("the text got in, or xclip printed %q", pasted)
	}
	if !w.Exists(lock) {
		t.Error("the editor's lock is gone")
	}
}
