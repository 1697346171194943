// Package state makes nsbox's state folder, and checks its format.
package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hint"
)

// format is the content of the file "format". It covers the folder's layout:
// homes, snapshots, trust, git, network and running.
const format = "nsbox-state 1"

// Check refuses a folder that this version cannot read. A missing one is fine.
func Check(dir string) error {
	_, err := exists(dir)
	return err
}

func exists(dir string) (bool, error) {
	content, err := os.ReadFile(filepath.Join(dir, "format"))
	switch got := strings.TrimSpace(string(content)); {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, unusable(err)
	case got != format && got != "": // empty after a power cut
		return false, hint.Errorf("the state in %q has the format %.40q, and this nsbox reads %q", dir, got, format).
			Hint("upgrade nsbox, or set XDG_STATE_HOME to another folder")
	default:
		return got != "", nil
	}
}

// Make is Check, and makes the folder if it is missing.
func Make(dir string) error {
	if ok, err := exists(dir); ok || err != nil {
		return err
	}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = os.Chmod(dir, 0o700)
	}
	if err == nil {
		// Starts that race write the same bytes, and read all of them or none.
		err = os.WriteFile(filepath.Join(dir, "format"), []byte(format+"\n"), 0o600)
	}
	if err != nil {
		return unusable(err)
	}
	return nil
}

func unusable(err error) error {
	return hint.Errorf("cannot use the state folder: %w", err).Hint("set XDG_STATE_HOME to a folder that you can write")
}
