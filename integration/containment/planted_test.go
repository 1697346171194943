//go:build linux

package containment

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// victimState prints a digest of the folder that planted links lead to.
const victimState = `find ~/victim -printf '%p %m %s %T@ %C@\n' | sort | cksum`

// sandboxHome returns where the home of the profile claude is on the host.
func (w world) sandboxHome() string {
	w.Box("touch ~/marker", "--profile", "claude").OK()
	return filepath.Dir(strings.TrimSpace(w.outside("find ~/.local/state -name marker").OK().Stdout))
}

// plants put something at $p, given the victim's folder $v.
var plants = map[string]string{
	"a link to a file":   `ln -s $v/file "$p"`,
	"a link to a folder": `ln -s $v "$p"`,
	"a dangling link":    `ln -s $v/new "$p"`,
	"a FIFO":             `mkfifo "$p"`,
	"a huge file":        `truncate -s 200G "$p"`,
}

// The supervisor reads or writes each of these. "~" is the sandbox home.
var touched = []string{
	".nsbox.toml", ".env.claude", "file", "CACHEDIR.TAG",
	".git", ".git/config", ".git/HEAD", ".git/index", ".git/hooks", ".git/commondir", ".git/packed-refs", ".git/modules", ".git/worktrees",
	"~/.claude", "~/.claude.json", "~/.claude/settings.json", "~/.claude/.credentials.json", "~/.claude/hooks", "~/.claude/projects",
	"~/.gitconfig", "~/.bashrc", "~/work",
}

// Each plant appears while a box runs, so that both its end and the next start meet it.
func TestPlantedFiles(t *testing.T) {
	rig.Need(t, "git")
	paths := touched
	if testing.Short() {
		paths = []string{".env.claude", "~/.claude/.credentials.json"}
	}
	for i, name := range slices.Sorted(maps.Keys(plants)) {
		for j, path := range paths {
			// In the small run, each path gets the link that would show the secret, and at most one other plant.
			if !rig.Full() && !testing.Short() && name != "a link to a file" && j%len(plants) != i {
				continue
			}
			t.Run(name+" at "+strings.ReplaceAll(path, "/", ","), func(t *testing.T) {
				t.Parallel()
				testPlant(t, newUser(t), plants[name], path)
			})
		}
	}
}

func testPlant(t *testing.T, w world, plant, path string) {
	for _, file := range []string{".claude.json", ".claude/settings.json", ".claude/.credentials.json", ".claude/hooks/mine"} {
		w.Write("~/"+file, `{"theme": "mine"}`)
	}
	w.Write("~/.bashrc", "")
	w.Write("~/.gitconfig", "[user]\nname = me\n")
	for _, file := range []string{"file", "config", "settings.json", ".credentials.json"} {
		content := `{"theme": "` + secret + `"}`
		if path == ".env.claude" {
			content = "ANTHROPIC_API_KEY=" + secret
		}
		w.Write("~/victim/"+file, content)
	}
	before := w.outside("git init -q; " + victimState).OK().Stdout

	const session = "nsbox run --profile claude --snapshot -- bash -c "
	// From the host, the plant can also take the place of a mount point.
	w.sound(`v=~/victim p='` + path + `'; mkfifo ~/up ~/planted
		` + session + `'touch ~/marker; echo; read' <~/planted >~/up &
		exec 7>~/planted; read <~/up
		test "${p#\~}" = "$p" || p=$(dirname $(find ~/.local/state -name marker))${p#\~}
		rm -rf "$p"; ` + plant + `; echo >&7; wait $!`).OK()
	if strings.Contains(plant, "$v/file") && path[0] != '~' && !strings.HasPrefix(path, ".git") {
		w.outside("cat " + path).Says(secret) // the home removes such links
	}
	if next := w.sound(session + `'env; find . ~ -type f -size -9 -exec cat {} +; true'`); next.Status != 0 {
		next.Exits(125).Says("hint: ")
	}
	w.outside(victimState).Says(before)
	w.outside("find ~ -path ~/victim -prune -o -type f -size -9 -readable -exec cat {} + || true").Says("mine").Omits(secret)
}

// sound runs a script in which nsbox must not crash, swell or show the secret.
func (w world) sound(script string) rig.Result {
	w.T.Helper()
	cmd := w.command(w.bash(script))
	result := w.Run(cmd).Omits(secret, "goroutine")
	if peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10; peak > 400 {
		w.T.Errorf("the supervisor grew to %d MiB", peak)
	}
	return result
}
