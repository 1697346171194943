package options

import (
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// FuzzParse checks that any command line gives an error or a plan that can be
// carried out, and that options mean the same when they come through --args.
func FuzzParse(f *testing.F) {
	for _, o := range table() {
		f.Add(o.name+strings.Repeat("\x003", o.count())+"\x00true", "--dir\x00/a\x00")
	}
	f.Add("--overlay-src\x00a\x00--overlay\x00b\x00c\x00/d", "")
	f.Add("--perms\x000700\x00--size\x009\x00--tmpfs\x00/a\x00--setenv\x00A\x002\x00--unsetenv\x00B", "")
	f.Fuzz(func(t *testing.T, line, content string) {
		const spliced = 1 << 30
		read := func(fd int) ([]byte, error) {
			switch fd {
			case spliced:
				return []byte(line + "\x00"), nil
			case 3:
				return []byte(content), nil
			}
			return nil, fs.ErrClosed
		}
		args, env := strings.Split(line, "\x00"), []string{"A=1", "B=2"}
		plan, err := Parse(slices.Clone(args), env, read)
		if err != nil {
			return
		}
		if !slices.Equal(plan.Command, args[len(args)-len(plan.Command):]) {
			t.Errorf("the command %q is not the end of the line", plan.Command)
		}
		for _, s := range plan.Steps {
			sources := map[Kind]int{Bind: 1, BindFD: 1, Symlink: 1, TmpOverlay: 1, Overlay: 2}[s.Kind]
			if len(s.Sources) < sources || s.Mode > 0o7777 || s.FD < 0 || s.Size < 0 || s.Dest == "" || slices.Contains(s.Sources, "") {
				t.Errorf("bad step %+v", s)
			}
		}
		// A modifier that nothing uses is an error only in a descriptor.
		modifies := slices.Contains(args, "--perms") || slices.Contains(args, "--size")
		if modifies || slices.Contains(args, "--args") || strings.Contains(line, "1073741824") {
			return
		}
		again, err := Parse([]string{"--args", "1073741824"}, env, read)
		if plan.Command, again.Command = nil, nil; err != nil || !reflect.DeepEqual(plan, again) {
			t.Errorf("through --args: %+v, %v; directly: %+v", again, err, plan)
		}
	})
}
