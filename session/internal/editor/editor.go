// Package editor finds the editor window that has a project open. Each window
// listens on loopback, and writes a file PORT.lock with its folders and a token.
package editor

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

const maxLock = 1 << 20

// Window is one window of an editor.
type Window struct {
	Port       int
	Name, Lock string // its file, and the content of that

	depth   int   // the length of its closest folder
	written int64 // in nanoseconds
}

// Find returns the window that has cwd or the project in one of its folders, or
// nil. Of several it takes the one at port, then the closest, then the newest.
func Find(locks, cwd, project string, port int) (best *Window) {
	files, _ := os.ReadDir(locks) // without the folder there is no window
	for _, file := range files {
		w := read(locks, file.Name(), cwd, project)
		switch {
		case w == nil:
		case w.Port == port:
			return w
		case best == nil || w.depth > best.depth || w.depth == best.depth && w.written > best.written:
			best = w
		}
	}
	return best
}

// read returns nil for all but the lock of a live window on the project.
func read(locks, name, cwd, project string) *Window {
	number, isLock := strings.CutSuffix(name, ".lock")
	port, err := strconv.ParseUint(number, 10, 16)
	if !isLock || err != nil || port == 0 {
		return nil
	}
	file, err := safefs.ReadFile(safefs.Cwd, filepath.Join(locks, name), maxLock)
	var lock struct {
		PID     int      `json:"pid"`
		Folders []string `json:"workspaceFolders"`
	}
	if err != nil || json.Unmarshal(file.Data, &lock) != nil {
		return nil
	}
	// An editor that has crashed leaves its lock, and another server may have the port by now.
	if lock.PID <= 0 || errors.Is(unix.Kill(lock.PID, 0), unix.ESRCH) {
		return nil
	}
	w := &Window{Port: int(port), Name: name, Lock: string(file.Data), written: file.Stat.Mtim.Nano()}
	for _, folder := range lock.Folders {
		real, err := filepath.EvalSymlinks(folder)
		if err != nil || !filepath.IsAbs(real) {
			continue
		}
		holdsProject := hostpath.Within(real, project)
		holdsCwd := hostpath.Within(project, real) && hostpath.Within(real, cwd)
		if holdsProject || holdsCwd {
			w.depth = max(w.depth, len(real))
		}
	}
	if w.depth == 0 {
		return nil
	}
	return w
}
