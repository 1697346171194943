package project

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

const (
	maxGitConfig  = 4 << 20
	maxGitConfigs = 200
)

// commandNames are the last parts of the keys whose value git runs as a command.
var commandNames = []string{"command", "cmd", "fsmonitor", "clean", "smudge", "process", "textconv", "driver", "external",
	"editor", "pager", "sshcommand", "askpass", "helper", "program", "difffilter", "uploadpack", "receivepack", "gitproxy",
	"alternaterefscommand", "defaultkeycommand", "recentobjectshook", "tocmd", "cccmd", "sendmailcmd"}

// usualHooks are the hooks that git runs in a user's own checkout.
const usualHooks = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
	post-commit pre-rebase post-checkout post-merge pre-push pre-auto-gc post-rewrite post-index-change reference-transaction`

// NamedByGit returns the paths from which git would take hooks, scripts or more config, according to the user's configs
// and the repository's. A path is absolute or relative to the project. A conditional include counts as if its condition
// held. More has the texts of other versions of the repository's config.
func (p *Project) NamedByGit(getenv func(string) string, more ...string) (paths []string) {
	home := getenv("HOME")
	expand := func(path string) string {
		path = strings.TrimPrefix(path, ":(optional)")
		if rest, ok := strings.CutPrefix(path, "~/"); ok {
			return filepath.Join(home, rest)
		}
		return path
	}
	configs := []string{cmp.Or(getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"), getenv("GIT_CONFIG_GLOBAL"), home + "/.gitconfig",
		cmp.Or(getenv("XDG_CONFIG_HOME"), home+"/.config") + "/git/config"}
	for _, dir := range p.GitDirs() {
		configs = append(configs, dir+"/config", dir+"/config.worktree")
		if target, err := os.Readlink(dir + "/hooks"); err == nil {
			paths = append(paths, From(dir, target))
		}
	}
	common := len(configs) - 2
	for i := 0; i < min(len(configs), maxGitConfigs); i++ {
		settings := readGitConfig(configs[i])
		if i == common {
			others, _ := gitconfig.Parse(strings.Join(more, "\n")) // git would run nothing of a broken one
			settings = append(settings, others...)
		}
		for _, s := range settings {
			section, _, name, _ := s.Parts()
			switch value := expand(s.Value); {
			case value == "":
			case s.IsInclude():
				value = From(filepath.Dir(configs[i]), value)
				configs, paths = append(configs, value), append(paths, value)
			case s.Key == "core.hookspath" && From(p.Path, value) == p.Path: // the whole project is no folder of hooks
				paths = append(paths, strings.Fields(usualHooks)...)
			case s.Key == "core.hookspath":
				paths = append(paths, value)
			case section == "alias" || section == "pager" || slices.Contains(commandNames, name):
				for _, word := range strings.FieldsFunc(s.Value, func(c rune) bool { return strings.ContainsRune(" \t\n!;&|()'\"", c) }) {
					paths = append(paths, p.script(expand(word))...)
				}
			}
		}
	}
	return paths
}

// GitDirs returns the project's git directory, and the common one if the project is a linked worktree.
func (p *Project) GitDirs() []string {
	own := filepath.Join(p.Path, ".git")
	if named := Pointer(own); named != "" {
		own = named
	}
	if common := Pointer(own + "/commondir"); common != "" {
		return []string{own, common}
	}
	return []string{own}
}

// Pointer returns the path in a .git file, or in a file such as a worktree's gitdir. It is "" if there is none.
func Pointer(file string) string {
	content, err := safefs.ReadFile(safefs.Cwd, file, unix.PathMax)
	if err != nil {
		return ""
	}
	return From(filepath.Dir(file), strings.TrimPrefix(string(content.Data), "gitdir:"))
}

// From resolves a line in one of git's files, which is a path that is absolute or relative to dir.
func From(dir, line string) string {
	path := strings.TrimSpace(line)
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// script returns the paths in the project that a word of a command may name as a file. A word that begins with a slash
// or a variable may stand for a path from the project's top.
func (p *Project) script(word string) (paths []string) {
	if !strings.ContainsAny(word, "./") {
		return nil
	}
	_, afterVariable, _ := strings.Cut(word, "/")
	candidates := []string{word}
	if strings.HasPrefix(word, "/") || strings.HasPrefix(word, "$") {
		candidates = append(candidates, afterVariable)
	}
	for _, path := range p.Inside(candidates) {
		if info, err := os.Lstat(filepath.Join(p.Path, path)); err != nil || !info.IsDir() {
			paths = append(paths, path)
		}
	}
	return paths
}

// readGitConfig follows links, as git would.
func readGitConfig(path string) []gitconfig.Setting {
	fd, err := safefs.OpenTrusted(path, safefs.ForReading)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	file, _ := safefs.Read(fd, maxGitConfig)
	settings, _ := gitconfig.Parse(string(file.Data))
	return settings
}
