//go:build linux

package keys

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const (
	pasteImage = "xclip -selection clipboard -t image/png -o"
	copiedText = "BM, the user's password"
)

func TestClipboardGivesOnlyImages(t *testing.T) {
	w := newUser(t)
	w.Box("echo started", "--clipboard").Exits(125).Says("DISPLAY").Omits("started")
	w.Write("~/.config/nsbox/config.toml", "clipboard = true")
	w.Box("echo started").Prints("started").Says("DISPLAY")
	w.StartDisplay()
	w.Write("image.png", w.PNG())
	w.Copy("image/png", w.PNG())
	w.Box(pasteImage, "--clipboard=false", "--net", "none").Fails("open display")
	for _, options := range []string{"--net none", "--net allow --bin cmp --strict-exec"} {
		w.Box(pasteImage+` | cmp - image.png; wl-paste --type image/png | cmp - image.png; test -z "$DISPLAY"
			wl-paste -l; xclip -selection clipboard -o -t TARGETS`, strings.Fields(options)...).Prints("image/png\nimage/png")
	}
	w.Sh("grep -r 'clipboard: an image/png' ~/.local/state/nsbox/events").OK()

	w.Copy("UTF8_STRING", copiedText)
	w.Sh(pasteImage).Prints(copiedText) // xclip hands over its text for any type
	w.Box(`for paste in 'xclip -selection clipboard -o' 'xclip -o' wl-paste 'wl-paste -l' '`+pasteImage+`'; do $paste || echo no; done
		/.nsbox/bin/nsbox connect clipboard UTF8_STRING; echo new | xclip -selection clipboard || echo no`, "--net", "none").
		Prints(strings.TrimSpace(strings.Repeat("no\n", 6))).Omits(copiedText)
	w.Copy("image/bmp", copiedText+"!")
	w.Box("wl-paste -t image/bmp").Exits(125).Says("no such image").Omits(copiedText)
}

func TestClipboardOnWayland(t *testing.T) {
	w := newUser(t)
	w.Setenv("WAYLAND_DISPLAY", "wayland-of-the-test")
	image := w.Write("~/image.png", w.PNG())
	w.Write("~/bin/wl-paste", `#!/bin/sh
		case "$*" in --list-types) printf 'text/plain\nimage/svg+xml\nimage/png\n';; '--no-newline --type image/png') cat `+image+";; *) echo text; esac")
	w.AddPath("~/bin")
	w.Box("wl-paste -l; "+pasteImage+" >pasted", "--clipboard").Prints("image/png")
	w.Sh("cmp pasted " + image).OK()

	// The box must not get to write what nsbox runs outside for it.
	w.Background("--clipboard")
	w.Nsbox("allow", "--rw", w.Path("~/bin")).Exits(125).Says("outside this box")
	w.Nsbox("allow", "--rw", w.Mkdir("~/notes")).OK()
}

// openWindow starts a stand-in for an editor's window, and returns its port.
func openWindow(w *rig.World, folder, token string, pid int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "window of ", token) }))
	w.T.Cleanup(server.Close)
	port := server.URL[strings.LastIndexByte(server.URL, ':')+1:]
	w.Write("~/.claude/ide/"+port+".lock", fmt.Sprintf(`{"pid":%d,"workspaceFolders":[%q],"transport":"ws","authToken":%q}`, pid, folder, token))
	return port
}

func TestOnlyTheProjectsWindow(t *testing.T) {
	w := newUser(t)
	rig.Need(t, "curl")
	inBox := func(script string, more ...string) rig.Result {
		return w.Box(script, append(more, "--profile", "claude", "--ide")...)
	}
	other := openWindow(w, w.Mkdir("~/work/app2"), "token-other", os.Getpid())
	openWindow(w, w.Project, "token-crashed", 1<<30)
	w.Setenv("CLAUDE_CODE_SSE_PORT", other)
	inBox("true").Exits(125).Says("no editor window")
	port := openWindow(w, w.Project, "token-mine", os.Getpid())
	openWindow(w, w.Path("~/work"), "token-parent", os.Getpid())

	const tokens = "grep -rhso 'token-[a-z]*' ~/.claude || true"
	w.Box(tokens, "--profile", "claude").Prints("")
	w.Box(tokens, "--ro", "~/.claude/ide").Says("token-other")
	for _, options := range [][]string{nil, {"--ro", "~/.claude/ide"}, {"--ro", "~/.claude"}} {
		inBox(tokens, options...).Prints("token-mine")
	}
	inBox("rm ~/.claude/ide/*.lock").Fails("Read-only")
	inBox("curl -sS 127.0.0.1:$CLAUDE_CODE_SSE_PORT", "--net", "allow").Prints("window of token-mine")
	inBox("curl -sS 127.0.0.1:"+other, "--net", "allow").Fails("connect")
	w.Nsbox("run", "--json", "--profile", "claude", "--ide", "true").OK().Says(port + ".lock").Omits("token-mine")
	w.Sh("grep -r 'window at port " + port + "' ~/.local/state/nsbox/events").OK()

	inBox("true", "--net", "none").Exits(125).Says("needs a network")
	inBox("true", "--rw", "~/.claude/ide").Exits(125).Says("can write the editor's locks")
	w.Box("true", "--ide").Exits(125).Says("no link to an editor")
}
