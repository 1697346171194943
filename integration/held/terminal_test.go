//go:build linux

package held

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestATerminalIsAskedBeforeAnythingMoves(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ keys, state, content string }{
		"yes": {"y\n", "allowed", "box"}, "no": {"n\n", "denied", "first"}, "later": {"\n", "waiting", "first"},
		"Ctrl-C": {"\x03", "waiting", "first"}, "hang-up": {"", "waiting", "first"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, `put .mcp.json first`)
			cmd := w.Command(rig.Binary, "run", "--snapshot", "sh", "-c", "echo box >.mcp.json; echo b >b")
			cmd.SysProcAttr.Setctty = true
			terminal, err := pty.StartWithAttrs(cmd, nil, cmd.SysProcAttr)
			rig.Check(t, err)
			defer terminal.Close()
			screen := ""
			for lines := bufio.NewReader(terminal); !strings.HasSuffix(screen, "later:"); {
				more, err := lines.ReadString(':')
				if screen += more; err != nil {
					t.Fatalf("%v after %q", err, screen)
				}
			}
			if !strings.Contains(screen, "+box") || !strings.Contains(screen, "taken out of the project") {
				t.Errorf("the change, or what becomes of it, is not on the screen: %q", screen)
			}
			w.Sh(`sleep 0.2; cat .mcp.json`).Prints("box")
			if c.keys == "" {
				terminal.Close()
			} else {
				_, err = terminal.WriteString(c.keys)
				rig.Check(t, err)
				_, _ = io.Copy(io.Discard, terminal) // it ends with EIO
			}
			rig.Check(t, cmd.Wait())
			w.Sh(`cat .mcp.json`).Prints(c.content)
			w.Nsbox("sessions").Says("1 added")
			w.Nsbox("allow", "--yes", w.requests(c.state)[0].ID).OK()
			w.Sh(`cat .mcp.json`).Prints("box")
		})
	}
}
