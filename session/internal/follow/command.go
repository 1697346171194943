package follow

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/pattern"
)

// commands follows the commands in settings to their programs, scripts and files.
type commands struct {
	finder
	previous string // the word before the current one, which may have been an earlier item of a list
}

// command is a setting that holds a command, or a word of one.
type command struct {
	source
	kind  Kind
	guard bool // the command can block an action, so no box may start without its parts
}

// The word after one of these is a script, whatever its name.
var interpreters = []string{"sh", "bash", "zsh", "dash", "fish", "python", "python3", "node", "bun", "ruby", "perl", "php"}

// command follows shell text, or one item of a list of words. Program says that
// the text starts with a program's name.
func (cs *commands) command(c command, text string, program bool) {
	if at, ok := cs.locate(text); ok && cs.exists(at.host) { // a path, perhaps with spaces
		cs.word(c, word{text: text, program: program})
		return
	}
	for i, w := range split(strings.TrimPrefix(text, "!")) {
		w.program = w.program && (program || i > 0)
		if at, ok := cs.locate(w.text); strings.Contains(w.text, " ") && c.depth < 20 && (!ok || !cs.exists(at.host)) {
			inner := c // as in sh -c '...' and "$(...)"
			inner.depth += 5
			cs.command(inner, w.text, strings.HasSuffix(cs.previous, "-c"))
		} else {
			cs.word(c, w)
		}
	}
}

// word follows one word of a command, which may be a program, a path or a URL.
func (cs *commands) word(c command, w word) {
	previous := filepath.Base(cs.previous)
	cs.previous = w.text
	if isBridge(previous) && strings.Contains(w.text, "://") {
		cs.addURL(c.source, w.text)
	}
	if name, value, ok := strings.Cut(w.text, "="); ok && !strings.Contains(name, "/") {
		previous, w.text, w.program = name, value, false
	}
	if inPlugin, ok := cutPluginRoot(w.text); ok && c.guard {
		script := c.join("../.." + inPlugin) // the box has the plugin, but maybe not what its script runs
		cs.askForParts(c, place{script.host, filepath.Base(script.box)}, script.box)
	}
	text, variable := cs.expand(w.text)
	at, isPath := cs.locate(text)
	if !isPath {
		if w.program && c.kind != Arguments && !c.hostile && c.confined == "" && text != "" && !strings.ContainsAny(text, "/$") {
			cs.add(Need{By: c.host, Guard: c.guard, Program: text})
			if c.guard {
				cs.guardOnPath(c, text)
			}
		}
		return
	}
	need, found, ok := cs.inspect(c.source, at)
	if !ok {
		return
	}
	isScript := !w.output && !found.Mode.IsDir() && (w.program || isCode(found) || slices.Contains(interpreters, previous))
	sourced := previous == "source" || previous == "."
	if variable != "" {
		cs.add(Need{By: c.host, Guard: c.guard && isScript, Variable: variable})
	}
	switch {
	case need.Refused != "":
		need.Guard = c.guard && (isScript || sourced || need.Ask) // a folder may hold its code or its rules
	case sourced && isSecret(found.Real):
		need.Guard = c.guard
		need.refuse(becauseCredential, "--ro")
	case isScript || sourced:
		cs.script(c, at)
		return
	case w.output:
		need.refuse("it is a file that the command writes", "--rw")
	case !isReadable(found.Real):
		need.asData()
	case isSecret(found.Real):
		need.Guard = c.guard
		need.refuse(becauseCredential, "--ro")
	}
	// Git's aliases name all sorts of paths, which matter only when that alias is used. So a path
	// that stays out is reported only if the alias changes to it or runs it.
	if !c.Git || c.kind != Arguments || need.Refused == "" || need.Ask && (previous == "cd" || slices.Contains(interpreters, previous)) {
		cs.add(need)
	}
}

// cutPluginRoot returns the rest of a path that starts with an agent's variable for a plugin's folder.
func cutPluginRoot(text string) (rest string, ok bool) {
	variable, rest, _ := strings.Cut(text, "/")
	return filepath.Clean("/" + rest), pattern.Fits([]string{"$*PLUGIN_ROOT*", "${extensionPath}"}, variable)
}

// guardOnPath asks for what a blocking hook on PATH loads, since PATH brings only the programs in a folder.
func (cs *commands) guardOnPath(c command, name string) {
	for dir := range strings.SplitSeq(cs.Getenv("PATH"), ":") {
		if found, err := cs.resolver.Resolve(dir + "/" + name); err == nil && found.Mode.IsRegular() && filepath.IsAbs(dir) {
			cs.askForParts(c, place{found.Real, filepath.Base(found.Real)}, found.Real)
			return
		}
	}
}

// expand replaces the variable that a path starts with. It returns its name if
// the path depends on it.
func (cs *commands) expand(text string) (path, variable string) {
	if !strings.HasPrefix(text, "$") {
		return text, ""
	}
	path = os.Expand(text, func(inner string) string {
		name, fallback, _ := strings.Cut(inner, ":-")
		if name == "HOME" {
			return "~"
		}
		value := cs.Getenv(name)
		if at, _ := cs.locate(fallback); value == "" || value == at.host {
			return cmp.Or(fallback, "$")
		}
		variable = name
		return value
	})
	return path, variable
}
