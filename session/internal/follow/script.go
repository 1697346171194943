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

// Files of these languages are loaded without their extension.
const importable = ".py .js .mjs .cjs .ts .mts .rb .pm .lua "

var (
	manifests   = []string{"package.json", "pyproject.toml", "deno.json"}
	packageOnly = []string{"tsconfig.json", "uv.lock", ".python-version", "README.md"}
	codeFolders = []string{"node_modules", "dist", "build", "out", "lib", "src", "bin", ".venv", "venv"}
)

// script brings a program, and the code that it loads. The rest of its folder
// stays out, since people keep tokens and notes beside their scripts.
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
	if found.Mode&0o111 != 0 {
		s.add(Need{By: c.host, Guard: c.guard, Program: at.host})
	}
	// A script that a box can write names nothing, and the system's have what they load.
	if hostpath.WithinAny(s.Writable, found.Real) || hostpath.Within("/usr", found.Real) {
		return
	}
	dir := place{filepath.Dir(found.Real), "."}
	if before, _, ok := strings.Cut(found.Real, "/node_modules/"); ok {
		relative, _ := filepath.Rel(dir.host, before+"/node_modules") // both are absolute
		s.part(c, dir.join(relative), at.box)
		return
	}
	for up, top := 0, dir; up < 3 && !hostpath.Within(top.host, s.Home); up, top = up+1, top.join("..") {
		if slices.ContainsFunc(manifests, func(name string) bool { return s.exists(top.host + "/" + name) }) {
			s.code(c, top, at.box)
			break
		}
	}
	s.loaded(c, dir.join(filepath.Base(found.Real)), at.box)
}

// part brings a piece of a program, and reports whether it may be shown. The
// box's path is relative to the script beside, if that is set.
func (s *search) part(c command, at place, beside string) bool {
	need, found, ok := s.look(c.source, at)
	if !ok {
		return false
	}
	if need.Refused == "" && !found.Mode.IsDir() && !slices.Contains(manifests, filepath.Base(at.host)) && isSecret(found.Real) {
		need.refuse(becauseCredential, "--ro")
	}
	need.Beside, need.Guard = beside, c.guard && (isCode(found) || isConfig(found.Real))
	s.add(need)
	return need.Refused == ""
}

// code brings the code in a program's own folder.
func (s *search) code(c command, dir place, beside string) {
	if hostpath.WithinAny(s.Writable, dir.host) || !s.first("code "+beside, dir.host) {
		return
	}
	c.guard = false // what a guard is seen to load counts, and not its whole package

	entries, _ := os.ReadDir(dir.host) // the box could not list it either
	if hostpath.IsClone(entries) {
		top, _ := s.resolver.Resolve(dir.host) // it has just been listed
		c.clone = top.Real
	}
	for _, e := range entries {
		name, at := e.Name(), dir.join(e.Name())
		isPackage := e.IsDir() && s.exists(at.host+"/__init__.py")
		if !isPackage && !isSource(name) && !slices.Contains(slices.Concat(manifests, packageOnly, codeFolders), name) {
			continue
		}
		if s.part(c, at, beside) && strings.HasSuffix(name, "venv") {
			s.add(Need{By: c.host, Program: at.host + "/bin/python"})
		}
	}
}

// loaded brings what a script's text mentions: code in the home, and code and
// settings beside it.
func (s *search) loaded(c command, script place, beside string) {
	verb := "script "
	if c.guard {
		verb = "guard "
	}
	if !s.first(verb+beside, script.host) {
		return
	}
	file, err := safefs.ReadFile(safefs.Cwd, script.host, maxScript)
	if err != nil || bytes.IndexByte(file.Data, 0) >= 0 {
		return
	}
	text := string(file.Data)
	for _, path := range homePaths(text) {
		at, _ := s.locate(path)
		need, found, ok := s.look(c.source, at)
		switch {
		case !ok || need.Refused != "" || found.Mode.IsDir() || !s.first(verb, at.box) || isSecret(found.Real):
		case isCode(found):
			s.script(c, at)
		case c.guard && isReadable(found.Real):
			// It may hold the guard's rules, or be one of the files that the guard protects.
			s.data(source{Rule: c.Rule, place: script}, at, "--ro")
		}
	}
	s.mentioned(c, text, script.join(".."), beside, 2)
	if above := script.join("../.."); strings.Contains(text, "../") && !hostpath.Within(above.host, s.Home) {
		s.mentioned(c, text, above, beside, 2)
	}
}

func (s *search) mentioned(c command, text string, dir place, beside string, depth int) {
	entries, _ := os.ReadDir(dir.host) // the box could not list it either
	for _, e := range entries {
		name, at := e.Name(), dir.join(e.Name())
		module := hasExtension(name, importable) && mentions(text, strings.TrimSuffix(name, filepath.Ext(name)))
		if !module && !mentions(text, name) {
			continue
		}
		need, found, ok := s.look(c.source, at)
		switch {
		case !ok || need.Refused != "" || hostpath.WithinAny(s.Writable, found.Real):
		case found.Mode.IsDir() && s.exists(at.host+"/__init__.py"):
			s.part(c, at, beside)
		case found.Mode.IsDir() && depth > 1:
			s.mentioned(c, text, at, beside, depth-1)
		case isCode(found):
			if s.part(c, at, beside) {
				s.loaded(c, place{found.Real, at.box}, beside)
			}
		case isReadable(name) || hasExtension(name, ".env "):
			s.part(c, at, beside)
		}
	}
}

// mentions reports whether text has name as a part of a path, in quotes, or in an import.
func mentions(text, name string) bool {
	for name != "" {
		before, after, found := strings.Cut(text, name)
		if !found {
			break
		}
		leads := func(mark string) bool { return strings.HasSuffix(before, mark) }
		if nameLength(after[:min(len(after), 1)]) == 0 && slices.ContainsFunc([]string{"/", `"`, "'", "import ", "from ", "from .", ", "}, leads) {
			return true
		}
		text = after
	}
	return false
}

// homePaths returns the paths in a script that start from the home.
func homePaths(text string) (paths []string) {
	for line := range strings.Lines(text) {
		if !strings.Contains(line, "~/") && !strings.Contains(line, "HOME") || strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for _, w := range split(line) {
			path := w.text[strings.IndexByte(w.text, '=')+1:]
			if strings.HasPrefix(path, "~/") || strings.HasPrefix(path, "$HOME/") || strings.HasPrefix(path, "${HOME}/") {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
