package plan

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/account"
)

// Host is what a plan knows about its caller. Planning reads the file system,
// and nothing of the process itself.
type Host struct {
	Env []string // NAME=VALUE; of two entries for one name the last counts
	// Dir is the real working folder, or "" if that has been deleted. ShellDir is
	// the same folder as the caller spells it.
	Dir, ShellDir string
	// Terminal is the path of the caller's terminal, if there is one.
	Terminal string
	// Program is the executable that a box can run as nsbox, if any.
	Program string
	// Embedded is set if that is another Go tool. Then it enters only a box that needs it.
	Embedded bool
	// Account looks the user up. Finding the home can be slow, so it is told
	// whether that is needed.
	Account func(name string, needHome bool) account.Account
}

// LookupEnv is [os.LookupEnv] for the caller's environment.
func (h Host) LookupEnv(name string) (value string, set bool) {
	for _, entry := range slices.Backward(h.Env) {
		if rest, ok := strings.CutPrefix(entry, name); ok && name != "" && strings.HasPrefix(rest, "=") {
			return rest[1:], true
		}
	}
	return "", false
}

// Getenv is [os.Getenv] for the caller's environment.
func (h Host) Getenv(name string) string {
	value, _ := h.LookupEnv(name)
	return value
}

// LookPath finds a program on the caller's PATH.
func (h Host) LookPath(name string) (string, error) {
	for _, dir := range filepath.SplitList(h.Getenv("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path, nil
		}
	}
	return "", exec.ErrNotFound
}
