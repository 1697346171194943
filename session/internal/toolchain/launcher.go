package toolchain

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ShimFolder ends the path of the folder that nsbox shim writes.
const ShimFolder = "nsbox/shims"

// IsShimFolder reports whether an entry of PATH holds nsbox's shims, which no box needs.
func IsShimFolder(dir string) bool { return strings.HasSuffix(filepath.Clean(dir), "/"+ShimFolder) }

// maxLauncher is how much of a script is searched for a call of nsbox.
const maxLauncher = 16 << 10

// Launcher recognises the programs that have an agent's name, but only start nsbox for that
// agent. If nsbox took one of them for the agent, it would call itself.
type Launcher struct {
	Self    string   // the real path of nsbox
	Names   []string // of the agent and its command
	Aliases []string // under which nsbox is the agent
}

// Is reports whether the regular file at a real path is nsbox, or a script that runs it for the agent.
func (l Launcher) Is(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false // a script that cannot be read cannot run either
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, maxLauncher))
	script, isScript := strings.CutPrefix(string(head), "#!")
	// A script that tests NSBOX_BOX is taken to start the real agent when it runs in a box.
	if !isScript || strings.Contains(script, "NSBOX_BOX") {
		return path == l.Self
	}
	for line := range strings.Lines(strings.ReplaceAll(script, "\\\n", " ")) {
		afterNsbox := false
		for word := range strings.FieldsSeq(line) {
			if word[0] == '#' {
				break
			}
			word = strings.Trim(word, `"'$(){};`)
			name := filepath.Base(word)
			if slices.Contains(l.Aliases, name) || slices.Contains(l.Names, name) && (afterNsbox || IsShimFolder(filepath.Dir(word))) {
				return true
			}
			afterNsbox = afterNsbox || strings.EqualFold(name, "nsbox")
		}
	}
	return false
}

// FindAgent is like [Tools.Find], but skips launchers. Shadowed says whether it skipped one.
func (t *Tools) FindAgent(name string, l Launcher) (path string, shadowed bool, err error) {
	path, err = t.find(name, func(real string) bool {
		is := l.Is(real)
		shadowed = shadowed || is
		return is
	})
	return path, shadowed, err
}
