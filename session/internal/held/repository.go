package held

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
)

// anyGitDir stands for all git directories among those that a scan skips.
const anyGitDir = "**/.git"

// gitNames are the names by which a scan knows a git directory, and those in it that git obeys.
var gitNames = []string{".git", "HEAD", "objects", "commondir", "config", "config.worktree", "hooks"}

// looksLikeGitDir takes a folder's names. Git also obeys a bare repository, whatever it is called.
func looksLikeGitDir(names string) bool {
	has := func(name string) bool { return strings.HasPrefix(names, name+"/") || strings.Contains(names, "/"+name+"/") }
	return has("HEAD") && (has("objects") || has("commondir"))
}

// classInGitDir judges a name at the top of a git directory.
func classInGitDir(name string) (class project.Class, marks mark, matters bool) {
	switch name {
	case "config", "config.worktree", "commondir":
		return project.Held, inGitDir, true
	case "hooks":
		return project.Held, 0, true
	}
	return project.Harmless, 0, !slices.Contains([]string{"objects", "refs", "logs", "lfs"}, name)
}

// judgeGitFile reports whether a box may turn one of git's files from before into after. If not, it returns
// the part of a config that can stay, without which git would not know the repository's format.
func (p *Project) judgeGitFile(path, before, after string) (harmless bool, rest string) {
	switch filepath.Base(path) {
	case "commondir":
		return after == "../..\n" && strings.Contains(path, "/worktrees/"), ""
	case ".git":
		target := project.From(filepath.Join(p.Path, filepath.Dir(path)), strings.TrimPrefix(after, "gitdir:"))
		own := (&project.Project{Path: p.Path}).GitDirs()
		records := []string{"/.git/worktrees/", "/.git/modules/", own[len(own)-1] + "/worktrees/", own[0] + "/modules/"}
		return slices.ContainsFunc(records, func(part string) bool { return strings.Contains(target, part) }), ""
	}
	if p.AllowsConfig(before, after) {
		return true, ""
	}
	settings, _ := gitconfig.Parse(after) // nothing stays of a file that git would refuse
	var kept strings.Builder
	for _, s := range settings {
		if text := configText(s); p.AllowsConfig("", text) {
			kept.WriteString(text)
		}
	}
	return false, kept.String()
}

// configText writes a setting with its section.
func configText(s gitconfig.Setting) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	section, sub, name, hasSub := s.Parts()
	if hasSub {
		section += ` "` + quote(sub) + `"`
	}
	if s.Bare {
		return fmt.Sprintf("[%s]\n\t%s\n", section, name)
	}
	return fmt.Sprintf("[%s]\n\t%s = \"%s\"\n", section, name, quote(s.Value))
}
