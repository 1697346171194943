//go:build linux

package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// JSON allows these characters raw, but a terminal acts on them.
func TestJSONEscapesWhatATerminalObeys(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git")
	obeyed := []string{"\u009b", "\u202e", "\u2066", "\x7f"}
	name := "odd" + strings.Join(obeyed, "x")
	w := withClaude(t)
	w.Project = w.Mkdir("~/work/project-" + name)
	w.Dir = w.Project
	w.Setenv("NAME", name)
	w.Write("hidden-"+name, "")
	w.Sh(`git init -q; git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m first`).OK()
	w.Write("~/.local/bin/command-"+name, "#!/bin/sh\n"+
		`touch "file-$NAME"; ln -s "target-$NAME" link; mkdir "risky-$NAME"; touch "risky-$NAME/.envrc"; git branch "branch-${NAME%x*}"`)
	w.Nsbox("run", "--snapshot", "--env", "NAME", "command-"+name).OK().Omits(obeyed...)

	for _, c := range []struct{ call, holds []string }{
		{[]string{"diff"}, []string{"file-" + name, "target-" + name, "branch-odd\u009bx\u202e"}},
		{[]string{"sessions"}, []string{"command-odd"}},
		{[]string{"gc"}, []string{"project-" + name}},
		{[]string{"why", "./file-" + name}, []string{"file-" + name}},
		{[]string{"run", "--hide", "hidden-*"}, []string{"hidden-" + name}},
		{[]string{"doctor"}, nil},
	} {
		t.Run(c.call[0], func(t *testing.T) {
			w := *w
			w.T = t
			result := w.Nsbox(append([]string{"--json"}, c.call...)...).OK().Omits(obeyed...)
			var value any // each command has its own shape
			rig.Check(t, json.Unmarshal([]byte(result.Stdout), &value))
			for _, text := range c.holds {
				if !strings.Contains(fmt.Sprint(value), text) {
					t.Errorf("a program cannot read %q from %v", text, result)
				}
			}
		})
	}
}
