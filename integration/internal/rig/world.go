//go:build linux

package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// A World is one user of the throwaway host, with a home and a project.
type World struct {
	T       testing.TB
	User    string
	UID     int      // also the gid; no other World has it
	Root    string   // the user's own folder, which holds Home and whatever a test puts beside it
	Home    string   // Root/home
	Project string   // Home/work/app
	Dir     string   // where commands start; at first the project
	Env     []string // the whole environment of commands

	groups []uint32 // besides its own
}

// usersPath is the system's part of every user's PATH.
const usersPath = "/usr/local/bin:/usr/bin:/bin"

var users atomic.Int32

// New adds an unprivileged user.
func New(t testing.TB) *World {
	t.Helper()
	first, err := strconv.Atoi(os.Getenv(uidsVar))
	Check(t, err)
	uid := first + int(users.Add(1))
	w := Existing(t, uid, fmt.Sprintf("user%d", uid))
	appendLine(t, ownEtc+"/passwd", "%s:x:%d:%d::%s:/bin/bash", w.User, uid, uid, w.Home)
	appendLine(t, ownEtc+"/group", "%s:x:%d:", w.User, uid)
	return w
}

// NewRoot is New for root, with a throwaway $HOME.
func NewRoot(t testing.TB) *World {
	t.Helper()
	if !RealRoot() {
		Missing(t, "root")
	}
	return Existing(t, 0, "root")
}

// Existing gives a user that the host has already a new home and project.
func Existing(t testing.TB, uid int, user string) *World {
	t.Helper()
	root := tempDir(t)
	home := filepath.Join(root, "home")
	project := filepath.Join(home, "work", "app")
	w := &World{T: t, User: user, UID: uid, Root: root, Home: home, Project: project, Dir: project}
	w.Env = []string{
		"HOME=" + home, "USER=" + user, "SHELL=/bin/bash", "LANG=C.UTF-8", "TERM=xterm",
		"PATH=" + filepath.Dir(Binary) + ":" + usersPath,
	}
	w.own(root)
	w.Mkdir(project)
	return w
}

// Setenv sets a variable for later commands.
func (w *World) Setenv(name, value string) {
	w.Env = slices.DeleteFunc(w.Env, func(v string) bool { return strings.HasPrefix(v, name+"=") })
	w.Env = append(w.Env, name+"="+value)
}

// AddPath puts dir first on the PATH of later commands.
func (w *World) AddPath(dir string) {
	at := slices.IndexFunc(w.Env, func(v string) bool { return strings.HasPrefix(v, "PATH=") })
	w.Env[at] = "PATH=" + w.Path(dir) + ":" + strings.TrimPrefix(w.Env[at], "PATH=")
}

// Path makes a path absolute: "~/x" is in the home, and "x" in the project.
// Every file method takes such paths.
func (w *World) Path(path string) string {
	if rest, ok := strings.CutPrefix(path, "~"); ok {
		return filepath.Join(w.Home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(w.Project, path)
}

// Mkdir makes a folder of the user's, with its parents, and returns its path.
func (w *World) Mkdir(path string) string {
	w.T.Helper()
	path = w.Path(path)
	if _, err := os.Stat(path); err != nil {
		w.Mkdir(filepath.Dir(path))
		Check(w.T, os.Mkdir(path, 0o755))
		w.own(path)
	}
	return path
}

// Write makes a file of the user's, with its parents, and returns its path.
// Content that starts with "#!" is executable.
func (w *World) Write(path, content string) string {
	w.T.Helper()
	path = w.Path(path)
	w.Mkdir(filepath.Dir(path))
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	Check(w.T, err)
	// Not by its path: a box that waits for the file may have deleted it already.
	if RealRoot() {
		Check(w.T, file.Chown(w.UID, w.UID))
	}
	_, err = file.WriteString(content)
	Check(w.T, errors.Join(err, file.Close()))
	return path
}

// Symlink makes a link at path, with its parents. The target is taken as given.
func (w *World) Symlink(target, path string) {
	w.T.Helper()
	path = w.Path(path)
	w.Mkdir(filepath.Dir(path))
	Check(w.T, os.Symlink(target, path))
	w.own(path)
}

// Read returns a file's content.
func (w *World) Read(path string) string {
	w.T.Helper()
	content, err := os.ReadFile(w.Path(path))
	Check(w.T, err)
	return string(content)
}

// Exists reports whether anything, even a dangling link, is at path.
func (w *World) Exists(path string) bool {
	_, err := os.Lstat(w.Path(path))
	return err == nil
}

func (w *World) own(path string) {
	w.T.Helper()
	if RealRoot() {
		Check(w.T, os.Lchown(path, w.UID, w.UID))
	}
}
