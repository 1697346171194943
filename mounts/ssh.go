package mounts

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// maxSSHFiles bounds the includes that are followed.
const maxSSHFiles = 64

// sshConfig copies the system's ssh_config and what it includes from etcDir. In a
// user namespace root's files look like nobody's, and ssh refuses such includes.
func sshConfig(etcDir string) []Mount {
	var list []Mount
	queue := []string{etcDir + "/ssh/ssh_config"}
	for i := 0; i < len(queue) && i < maxSSHFiles; i++ {
		data, err := os.ReadFile(queue[i])
		if err != nil {
			continue // ssh skips it too
		}
		list = append(list, File("/etc"+strings.TrimPrefix(queue[i], etcDir), string(data)))
		for _, pattern := range sshIncludes(string(data)) {
			if !path.IsAbs(pattern) {
				pattern = "/etc/ssh/" + pattern
			}
			if rest, ok := strings.CutPrefix(path.Clean(pattern), "/etc/"); ok {
				matches, _ := filepath.Glob(etcDir + "/" + rest)
				queue = append(queue, slices.DeleteFunc(matches, func(m string) bool { return slices.Contains(queue, m) })...)
			}
		}
	}
	return list
}

// sshIncludes returns the patterns on the Include lines of an ssh_config.
func sshIncludes(config string) (patterns []string) {
	for line := range strings.Lines(config) {
		line = strings.TrimSpace(line)
		if end := strings.IndexAny(line, " \t="); end > 0 && strings.EqualFold(line[:end], "include") {
			patterns = append(patterns, sshWords(strings.TrimLeft(line[end:], " \t="))...)
		}
	}
	return patterns
}

// sshWords splits arguments, which may be quoted, up to a comment.
func sshWords(rest string) (words []string) {
	for rest != "" && rest[0] != '#' {
		ends := " \t"
		if rest[0] == '"' || rest[0] == '\'' {
			ends, rest = rest[:1], rest[1:]
		}
		end := strings.IndexAny(rest+ends, ends)
		if end > 0 {
			words = append(words, rest[:end])
		}
		rest = strings.TrimLeft(rest[min(end+1, len(rest)):], " \t")
	}
	return words
}
