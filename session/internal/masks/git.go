package masks

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/mounts/pattern"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// maxIgnoreFile bounds a .gitignore that is read.
const maxIgnoreFile = 1 << 20

// Git tells what the repositories in some folders track and ignore. Submodules and nested repositories count.
type Git struct {
	folders      []string
	home         string
	repositories map[string]*repository // by folder; nil outside any
	ignoreFiles  map[string]pattern.State
}

type repository struct {
	top string
	*repo.Plan
}

// NewGit reads nothing yet. Home is the caller's $HOME.
func NewGit(folders []Folder, home string) *Git {
	g := &Git{home: home, repositories: map[string]*repository{}, ignoreFiles: map[string]pattern.State{}}
	for _, folder := range folders {
		g.folders = append(g.folders, folder.Path)
	}
	return g
}

// around returns the repository that a folder belongs to, or nil.
func (g *Git) around(dir string) *repository {
	found, known := g.repositories[dir]
	if known || !hostpath.WithinAny(g.folders, dir) {
		return found
	}
	if _, err := os.Lstat(dir + "/.git"); err != nil {
		found = g.around(filepath.Dir(dir))
	} else if layout, err := repo.NewPlan(dir, g.home, repo.ReadWrite, g.folders); err == nil {
		found = &repository{dir, layout}
	}
	g.repositories[dir] = found
	return found
}

// byRepository groups paths by their repositories, and makes them relative to those.
func (g *Git) byRepository(paths []string) map[*repository][]string {
	sorted := map[*repository][]string{}
	for _, path := range paths {
		if r := g.around(filepath.Dir(path)); r != nil {
			sorted[r] = append(sorted[r], path[len(r.top)+1:])
		}
	}
	return sorted
}

// tracked returns those of the paths that are in an index.
func (g *Git) tracked(paths []string) map[string]bool {
	tracked := map[string]bool{}
	for r, names := range g.byRepository(paths) {
		for _, name := range r.Tracked(names) {
			tracked[filepath.Join(r.top, name)] = true
		}
	}
	return tracked
}

// hasContent reports whether the repository of a tracked file has that content in its index.
func (g *Git) hasContent(tracked string, content []byte) bool {
	return g.around(filepath.Dir(tracked)).HasContent(content)
}

// ignores reports whether a .gitignore names a file in a repository.
func (g *Git) ignores(path string) bool {
	r := g.around(filepath.Dir(path))
	for dir := filepath.Dir(path); hostpath.Within(r.top, dir); dir = filepath.Dir(dir) {
		if g.ignoreFile(dir).Covers(path[len(dir)+1:]) {
			return true
		}
	}
	return false
}

func (g *Git) ignoreFile(dir string) pattern.State {
	patterns, known := g.ignoreFiles[dir]
	if known {
		return patterns
	}
	file, _ := safefs.ReadFile(safefs.Cwd, dir+"/.gitignore", maxIgnoreFile) // without one, nothing is ignored
	var lines []string
	for line := range strings.SplitSeq(strings.TrimPrefix(string(file.Data), "\ufeff"), "\n") {
		if _, err := pattern.Parse([]string{line}); err == nil && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	g.ignoreFiles[dir], _ = pattern.Parse(lines) // each line has parsed
	return g.ignoreFiles[dir]
}

// Excludes returns, by path, what each repository's info/exclude must hold in a box, so
// that git passes over the covered paths. Otherwise "git add -A" would fail on a hidden
// file, or commit placeholders that a checkout then writes over the user's secrets.
func (g *Git) Excludes(covered []string) map[string]string {
	excludes := map[string]string{}
	for r, names := range g.byRepository(covered) {
		var lines strings.Builder
		for _, name := range names {
			if !g.ignores(filepath.Join(r.top, name)) {
				lines.WriteString("/" + strings.NewReplacer("\n", "?", " ", `\ `).Replace(hostpath.QuoteGlob(name)) + "\n")
			}
		}
		if path := r.ExcludeFile(); lines.Len() > 0 && path != "" {
			if own, err := safefs.ReadFile(safefs.Cwd, path, maxIgnoreFile); err == nil {
				excludes[path] = cmp.Or(excludes[path], string(own.Data)+"\n# What nsbox masks or hides:\n") + lines.String()
			}
		}
	}
	return excludes
}
