package hostgit

import (
	"context"
	"os/exec"
	"strings"
	"time"
)

// Setting returns the path that a key has for the user's git in a folder, or "". Only git can tell which includes
// are in force, so this alone runs outside a box, with the user's environment. "git config" runs no other program.
// GitDirs are the git directories that git will open in the folder.
func (g *Git) Setting(env []string, dir string, gitDirs []string, key string) string {
	places := []string{dir, "/"} // a broken repository must not take the user's own setting away
	if RefuseFIFOs(gitDirs...) != nil {
		places = places[1:]
	}
	for _, dir := range places {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second) // a config can still include a FIFO
		cmd := exec.CommandContext(ctx, g.program, "-C", dir, "config", "--type=path", "--default=", "--get", key)
		cmd.Env = env
		value, err := cmd.Output()
		cancel()
		if err == nil {
			return strings.TrimSuffix(string(value), "\n")
		}
	}
	return ""
}
