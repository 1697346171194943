package follow

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

const maxScript = 256 << 10 // a larger one is a bundle or a binary, and is not searched

// script brings a program, with its interpreter and the installed package that it lies
// in. All else that it seems to load is a request, since people keep their work, notes
// and tokens beside their scripts.
func (cs *commands) script(c command, at place) {
	need, found, ok := cs.inspect(c.source, at)
	if !ok {
		return
	}
	need.Guard = c.guard
	cs.add(need)
	if need.Refused != "" {
		return
	}
	cs.add(Need{By: c.host, Guard: c.guard, Program: at.host})
	cs.askForParts(c, place{found.Real, filepath.Base(found.Real)}, at.box)
}

// askForParts asks for what a script seems to load. Beside is the box's path of the script that a
// setting named. Script.box, and the targets of the parts, are relative to that one's folder.
func (cs *commands) askForParts(c command, script place, beside string) {
	verb := "script "
	if c.guard {
		verb = "guard "
	}
	// A script that a box can write must not choose what is asked for. One in /usr has what it loads.
	if hostpath.WithinAny(cs.Writable, script.host) || hostpath.Within("/usr", script.host) || !cs.first(verb+beside, script.host) {
		return
	}
	ask := func(at place, guard bool) {
		if need, _, ok := cs.inspect(c.source, at); ok && need.Ask {
			need.By, need.Beside, need.Guard = script.host, beside, c.guard && guard
			cs.add(need)
		}
	}
	dir := script.join("..")
	if before, _, ok := strings.Cut(script.host, "/node_modules/"); ok {
		relative, _ := filepath.Rel(dir.host, before+"/node_modules") // both are absolute
		ask(dir.join(relative), true)
		return
	}
	file, err := safefs.ReadFile(safefs.Cwd, script.host, maxScript)
	inBin := filepath.Base(dir.host) == "bin" && filepath.Dir(dir.host) != cs.Home
	if err != nil || bytes.IndexByte(file.Data, 0) >= 0 {
		if file.Data = nil; inBin {
			ask(dir.join("../lib"), true)
		}
	}
	text := string(file.Data)
	for up, top := 0, dir; up < 3 && !hostpath.Within(top.host, cs.Home); up, top = up+1, top.join("..") {
		has := func(name string) bool { return cs.exists(top.host + "/" + name) }
		if has("package.json") || has("pyproject.toml") || has("deno.json") {
			imports := text == "" || strings.Contains(text, "import") || strings.Contains(text, "require")
			ask(top, imports && (has("node_modules") || has(".venv")))
			break
		}
	}
	folders := []place{dir}
	if above := dir.join(".."); (inBin || strings.Contains(text, "..")) && !hostpath.Within(above.host, cs.Home) {
		folders = append(folders, above)
	}
	words := pathWords(text)
	for _, word := range words {
		if at, ok := cs.locate(word); ok && (word[0] != '/' || c.guard && hostpath.Within(cs.Home, at.host)) {
			cs.askForPart(c, script.host, at, "")
		}
	}
	for _, folder := range folders {
		for _, at := range cs.namedIn(folder, words) {
			if at.host != script.host {
				cs.askForPart(c, script.host, at, beside)
			}
		}
	}
}

// askForPart asks for one path in a script's text. The path is near the script, or in the home if
// beside is empty. A blocking hook also names the files that it protects, so of the paths in the
// home only code counts as a part that it needs.
func (cs *commands) askForPart(c command, script string, at place, beside string) {
	need, found, ok := cs.inspect(c.source, at)
	if !ok || need.Refused != "" && !need.Ask || hostpath.WithinAny(cs.Writable, found.Real) {
		return
	}
	near := beside != ""
	need.By, need.Beside = script, beside
	need.Guard = c.guard && (isCode(found) || near && (isConfig(found.Real) || found.Mode.IsDir()))
	switch {
	case found.Mode.IsDir():
		if near && filepath.Dir(at.host) != cs.Home {
			cs.add(need)
		}
	case !isCode(found) && (!isReadable(found.Real) || !near && !c.guard):
	case isSecret(found.Real):
		if need.refuse(becauseCredential, "--ro"); near {
			cs.add(need)
		}
	default:
		need.ask("the script seems to load it")
		cs.add(need)
		if !near {
			at.box, beside = filepath.Base(at.box), at.box
		}
		if isCode(found) {
			cs.askForParts(c, place{found.Real, at.box}, beside)
		}
	}
}

// namedIn returns the entries of a folder that the words name, as relative paths or as modules.
func (cs *commands) namedIn(folder place, words []string) (list []place) {
	stem := func(path string) string { return path[:strings.IndexAny(path[1:]+"/", "./")+1] }
	entries, _ := os.ReadDir(folder.host) // the box could not list it either
	stems := map[string]bool{}
	for _, e := range entries {
		stems[stem(e.Name())] = true
	}
	for _, word := range words {
		if word[0] == '$' {
			_, word, _ = strings.Cut(word, "/")
		}
		if word = filepath.Clean("/" + word)[1:]; word == "" || !stems[stem(word)] {
			continue
		}
		for _, extension := range []string{"", ".py", ".js", ".mjs", ".ts", ".rb"} {
			if at := folder.join(word + extension); !slices.Contains(list, at) && cs.exists(at.host) {
				list = append(list, at)
			}
		}
	}
	return list
}

// pathWords returns the words of a script, in any language, that may be paths or modules.
func pathWords(text string) (words []string) {
	separates := func(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`()[]<>,;:=|&*+", r) }
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") {
			continue
		}
		imports := strings.HasPrefix(line, "import ") || strings.HasPrefix(line, "from ") || strings.HasPrefix(line, "require")
		for word := range strings.FieldsFuncSeq(line, separates) {
			if imports && !strings.Contains(word, "/") {
				word, _, _ = strings.Cut(strings.TrimLeft(word, "."), ".")
			}
			if word != "" && imports || strings.ContainsAny(word, "./") {
				words = append(words, word)
			}
		}
	}
	return words
}
