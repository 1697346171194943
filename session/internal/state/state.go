// Package state makes nsbox's state folder, checks its format, and keeps small files in it.
package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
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
	content, err := Read(dir, "format", 4096)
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
		err = Write(dir, "format", []byte(format+"\n"))
	}
	if err != nil {
		return unusable(err)
	}
	return nil
}

// Read returns the file called name in the state folder dir.
func Read(dir, name string, limit int64) ([]byte, error) {
	path := filepath.Join(dir, name)
	parent, err := openParent(path)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	file, err := safefs.ReadFile(int(parent.Fd()), filepath.Base(path), limit)
	return file.Data, safefs.PathError("open", path, err)
}

// Write replaces the file called name in one step, and makes its folder.
func Write(dir, name string, data []byte) error {
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	parent, err := openParent(path)
	if err != nil {
		return err
	}
	defer parent.Close()
	return safefs.PathError("write", path, safefs.Replace(int(parent.Fd()), filepath.Base(path), data, safefs.Attributes{}))
}

// openParent follows links, since users move their state folder to other disks.
func openParent(path string) (*os.File, error) {
	return os.OpenFile(filepath.Dir(path), safefs.AsFolder, 0)
}

func unusable(err error) error {
	return hint.Errorf("cannot use the state folder: %w", err).Hint("set XDG_STATE_HOME to a folder that you can write")
}
