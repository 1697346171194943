package mounts

import (
	"os"
	"path"
	"path/filepath"
	"strings"
)

// maxSSHFiles bounds the includes that are followed, and ends a cycle of them.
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
				queue = append(queue, matches...)
			}
		}
	}
	return list
}

// sshIncludes returns the patterns on the Include lines of an ssh_config.
func sshIncludes(config string) (patterns []string) {
	for line := range strings.Lines(config) {
		if line[0] == '#' {
			continue
		}
		words := strings.FieldsFunc(line, func(r rune) bool { return r <= ' ' || r == '=' || r == '"' })
		if len(words) > 1 && strings.EqualFold(words[0], "include") {
			patterns = append(patterns, words[1:]...)
		}
	}
	return patterns
}
