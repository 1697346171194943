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
func (s *search) script(c command, at place) {
	need, found, ok := s.look(c.source, at)
	if !ok {
		return
	}
	need.Guard = c.guard
	s.add(need)
	if need.Refused != "" {
		return
	}
	s.add(Need{By: c.host, Guard: c.guard, Program: at.host})
	s.askForParts(c, place{found.Real, filepath.Base(found.Real)}, at.box)
}

// askForParts asks for what a script seems to load. The box's paths are relative to
// the folder in which the box finds the script beside.
func (s *search) askForParts(c command, script place, beside string) {
	verb := "script "
	if c.guard {
		verb = "guard "
	}
	// A script that a box can write names nothing, and the system's have what they load.
	if hostpath.WithinAny(s.Writable, script.host) || hostpath.Within("/usr", script.host) || !s.first(verb+beside, script.host) {
		return
	}
	ask := func(at place, guard bool) {
		if need, _, ok := s.look(c.source, at); ok && need.Ask {
			need.By, need.Beside, need.Guard = script.host, beside, c.guard && guard
			s.add(need)
		}
	}
	dir := script.join("..")
	if before, _, ok := strings.Cut(script.host, "/node_modules/"); ok {
		relative, _ := filepath.Rel(dir.host, before+"/node_modules") // both are absolute
		ask(dir.join(relative), true)
		return
	}
	file, err := safefs.ReadFile(safefs.Cwd, script.host, maxScript)
	inBin := filepath.Base(dir.host) == "bin" && filepath.Dir(dir.host) != s.Home
	if err != nil || bytes.IndexByte(file.Data, 0) >= 0 {
		if file.Data = nil; inBin {
			ask(dir.join("../lib"), true)
		}
	}
	text := string(file.Data)
	for up, top := 0, dir; up < 3 && !hostpath.Within(top.host, s.Home); up, top = up+1, top.join("..") {
		has := func(name string) bool { return s.exists(top.host + "/" + name) }
		if has("package.json") || has("pyproject.toml") || has("deno.json") {
			imports := text == "" || strings.Contains(text, "import") || strings.Contains(text, "require")
			ask(top, imports && (has("node_modules") || has(".venv")))
			break
		}
	}
	folders := []place{dir}
	if above := dir.join(".."); (inBin || strings.Contains(text, "..")) && !hostpath.Within(above.host, s.Home) {
		folders = append(folders, above)
	}
	words := pathWords(text)
	for _, word := range words {
		if at, ok := s.locate(word); ok && (word[0] != '/' || c.guard && hostpath.Within(s.Home, at.host)) {
			s.askForPart(c, script.host, at, "")
		}
	}
	for _, folder := range folders {
		for _, at := range s.namedIn(folder, words) {
			if at.host != script.host {
				s.askForPart(c, script.host, at, beside)
			}
		}
	}
}

// askForPart asks for one path in a script's text: one beside it, or else in the home.
// A guard also names the things that it protects, so of those in the home only code counts.
func (s *search) askForPart(c command, script string, at place, beside string) {
	need, found, ok := s.look(c.source, at)
	if !ok || need.Refused != "" && !need.Ask || hostpath.WithinAny(s.Writable, found.Real) {
		return
	}
	near := beside != ""
	need.By, need.Beside = script, beside
	need.Guard = c.guard && (isCode(found) || near && (isConfig(found.Real) || found.Mode.IsDir()))
	switch {
	case found.Mode.IsDir():
		if near && filepath.Dir(at.host) != s.Home {
			s.add(need)
		}
	case !isCode(found) && (!isReadable(found.Real) || !near && !c.guard):
	case isSecret(found.Real):
		if need.refuse(becauseCredential, "--ro"); near {
			s.add(need)
		}
	default:
		need.ask("the script seems to load it")
		s.add(need)
		if !near {
			at.box, beside = filepath.Base(at.box), at.box
		}
		if isCode(found) {
			s.askForParts(c, place{found.Real, at.box}, beside)
		}
	}
}

// namedIn returns what the words stand for, as relative paths or as modules, in a folder.
func (s *search) namedIn(folder place, words []string) (list []place) {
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
			if at := folder.join(word + extension); !slices.Contains(list, at) && s.exists(at.host) {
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
