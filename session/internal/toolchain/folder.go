package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/secret"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Partial is a folder of which the box gets only the programs, or nothing.
type Partial struct {
	Dir    string // real
	Reason string // why the box has any of it
	Ask    bool   // the programs may need the rest, so the user should be asked
}

// Partials returns the folders that hold more than programs.
func (t *Tools) Partials() []Partial { return t.partials }

// showPrograms shows a folder of programs. People keep .env files and keys beside their
// scripts, so if it holds anything else the box gets a new folder, with only the programs.
// Ask says whether to ask the user for the whole folder if code or subfolders are left out.
func (t *Tools) showPrograms(dir hostpath.Path, reason string, ask bool) bool {
	if t.hasPrograms(dir.Real) {
		return true
	}
	if !t.mountable(dir) {
		return false
	}
	entries := list(dir.Real)
	kept := make([]fs.DirEntry, 0, len(entries))
	lacksCode := false
	for _, e := range entries {
		if e.Type() == fs.ModeSymlink || e.Type().IsRegular() && isProgram(dir, e) {
			kept = append(kept, e)
		} else if name := e.Name(); name[0] != '.' && name != "__pycache__" {
			// A key that happens to be executable is no reason to ask for its folder.
			isWrapper := !strings.Contains(name, ".") && !namedAsKey(name) && unix.Access(dir.Real+"/"+name, unix.X_OK) == nil
			lacksCode = lacksCode || e.IsDir() || isCode(name) || isWrapper
		}
	}
	if len(kept) == len(entries) {
		return t.bind(dir, reason)
	}
	t.first("programs", dir.Real)
	t.partials = append(t.partials, Partial{dir.Real, reason, ask && lacksCode})
	reason += "; only its programs"
	t.mounts = append(t.mounts, Mount{mounts.Mount{Kind: mounts.KindTmpfs, Target: dir.Real}, reason})
	slices.SortFunc(kept, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, e := range kept {
		path := dir.Real + "/" + e.Name()
		if e.Type().IsRegular() {
			t.bind(hostpath.Path{Real: path}, reason)
		} else if link, err := os.Readlink(path); err == nil && t.first("link", path) {
			t.mounts = append(t.mounts, Mount{mounts.Symlink(link, path), reason})
		}
	}
	return true
}

// maxWrapperSize bounds the programs that are searched for keys. People write short ones by hand.
const maxWrapperSize = 16 << 10

// isProgram reports whether a file can be run, or is code, and has no credential in it.
// To keep the start quick, it does not read a large executable whose name has no dot.
func isProgram(dir hostpath.Path, file fs.DirEntry) bool {
	name := file.Name()
	suspect := namedAsKey(name)
	plain := !strings.Contains(name, ".") && !suspect
	if plain && dir.Size > maxSearchedSize {
		return true // a folder with this many entries is an installer's, not a place for notes
	}
	info, err := file.Info()
	if err != nil || name[0] == '.' {
		return false
	}
	executable := info.Mode()&0o111 != 0
	if executable && (plain && info.Size() > maxWrapperSize || info.Size() > maxSettingsSize) || isBoilerplate(name) {
		return true
	}
	if !executable && !isCode(name) {
		return false
	}
	if filepath.Ext(name) == ".jar" || filepath.Ext(name) == ".so" {
		return true
	}
	content, err := safefs.ReadFile(safefs.Cwd, dir.Real+"/"+name, maxSettingsSize)
	text := string(content.Data)
	switch {
	case executable && strings.HasPrefix(text, "\x7fELF"):
		return true
	case executable && (plain || strings.HasPrefix(text, "#!")):
		return !setsKey(text) && (!suspect || withoutExportedSecrets(text) == text)
	}
	return err == nil && isCode(name) && !mounts.HoldsCredential(text) && withoutExportedSecrets(text) == text
}

// setsKey reports whether a script has a line such as API_KEY=sk-..., in which both the name and the value suggest a key.
func setsKey(script string) bool {
	const minKey = 16
	for line := range strings.Lines(script) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if len(value) < minKey || !envfile.ValidName(name) {
			continue
		}
		value, _, _ = strings.Cut(value, " ")
		value = strings.Trim(value, `"';`)
		if len(value) >= minKey && !strings.ContainsAny(value, "$`([") && !strings.ContainsAny(value[:1], "/~.") &&
			secret.Named(name) && !secret.Harmless("", value) {
			return true
		}
	}
	return false
}

// withoutExportedSecrets returns a shell script in which each line that exports a
// fixed value does nothing, unless that value is a path or plainly harmless.
func withoutExportedSecrets(script string) string {
	var kept strings.Builder
	for line := range strings.Lines(script) {
		assignment, exports := strings.CutPrefix(strings.TrimSpace(line), "export ")
		name, value, _ := strings.Cut(assignment, "=")
		value = strings.Trim(value, `"'`)
		fixed := value != "" && !strings.ContainsAny(value[:1], "/~$(`")
		if exports && fixed && !secret.Harmless(name, value) {
			line = ":\n"
		}
		kept.WriteString(line)
	}
	return kept.String()
}

// namedAsKey reports whether a file's name suggests a key. After chmod +x *, such a file is executable too.
func namedAsKey(name string) bool {
	words := []string{"id_", "key", "token", "secret", "credential", "passw", "env"}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// isCode reports whether a file's name marks it as code. Installers such as uv's write a shell script called env.
func isCode(name string) bool {
	return name == "env" || listed(".sh .bash .zsh .fish .py .js .mjs .cjs .rb .pl .pm .jar .so", filepath.Ext(name))
}

// isBoilerplate reports whether a name is one of the texts that come with a download.
func isBoilerplate(name string) bool {
	name, _, _ = strings.Cut(name, ".")
	return slices.Contains([]string{"LICENSE", "NOTICE", "README", "CHANGELOG", "BUILD", "CACHEDIR"}, name)
}
