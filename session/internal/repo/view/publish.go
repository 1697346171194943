package view

import (
	"bytes"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

func (p place) maxSize() int {
	if p.content == indexData || p.content == packedRefs {
		return maxData
	}
	return maxText
}

// publish checks a draft, and gives the host what passes. Base is the config that the box started
// from. Lock is set if the draft was written as the file's lock.
func (v *View) publish(p place, d *draft, base []byte, lock *draft) error {
	if len(d.data) > p.maxSize() {
		return unix.EFBIG
	}
	if p.content == configText {
		delete(v.opened, p.path)
		if err := v.reservePrivate(int64(nameCost + len(d.data))); err != nil {
			return err
		}
		return v.ownAt(p.path).Publish(base, d.data)
	}
	data, err := v.check(p, d.data)
	if err != nil {
		return err
	}
	if p.keepsOwnVersion() {
		if err := v.keepOwnVersion(p, d, data); err != nil {
			return err
		}
	}
	return v.watchRefs(p, func() error {
		if lock != nil {
			return v.renameLock(lock, data)
		}
		return v.inReal(p.path, func(dir int, name string) error { return safefs.Replace(dir, name, data, d.attributes()) })
	})
}

// check returns what the host gets for a text that the box has written.
func (v *View) check(p place, data []byte) ([]byte, error) {
	if disarm := repo.Disarmer(p.name); disarm != nil {
		return []byte(disarm(string(data))), nil
	}
	switch p.content {
	case indexData:
		return data, v.checkIndex(p, data)
	case packedRefs: // git itself refuses a name that leads out of refs/
		return data, nil
	case modulePointer:
		return v.checkModulePointer(string(data))
	}
	text, ok := string(data), false
	switch p.content {
	case headText:
		ok = repo.ValidHead(text)
	case refText:
		ok = repo.StaysInRefs(text)
	case tableList: // git removes the files that it lists
		ok = !strings.Contains(text, "/")
	case bisectStart: // it becomes an argument of git checkout
		ok = !strings.HasPrefix(strings.TrimSpace(text), "-")
	case commonDirPointer: // libgit2 spells it differently from git
		ok, data = v.resolve(p.gitDir, text) == filepath.Join(v.Target, p.gitDir, "../.."), []byte("../..\n")
	case worktreePointer: // git worktree repair writes the file that it names
		named := v.resolve(p.gitDir, text)
		ok = !v.isInUse(p.gitDir) && path.Base(named) == ".git" && !v.isOthersWorktree(p.gitDir, text) &&
			!strings.ContainsRune(text, 0) && path.Clean(text) == text
	}
	if !ok {
		return nil, unix.EPERM
	}
	return data, nil
}

// checkModulePointer lets the .git of a submodule name only a git directory that a view guards.
// The host gets a relative path, which holds in a fork too.
func (v *View) checkModulePointer(text string) ([]byte, error) {
	pointer, ok := strings.CutPrefix(text, "gitdir: ")
	named := v.resolve("", pointer)
	name, inModules := strings.CutPrefix(named, v.Modules+"/")
	if !ok || !inModules || strings.ContainsAny(name, "\x00\r\n") || slices.ContainsFunc(strings.Split(name, "/")[1:], isGitName) {
		return nil, unix.EPERM
	}
	relative, err := filepath.Rel(v.Target, named)
	return []byte("gitdir: " + relative + "\n"), err
}

// keepsOwnVersion reports whether the box goes on reading what it wrote, though the host gets less.
func (p place) keepsOwnVersion() bool { return p.content == operationText && !p.isLock }

func (v *View) keepOwnVersion(p place, d *draft, published []byte) error {
	if bytes.Equal(d.data, published) {
		_ = v.own.remove(p.path, 0) // there is seldom one
		return nil
	}
	p.file = private
	return v.put(p, d)
}

// ownVersionHolds reports whether the real file is still what the host got for the box's own
// version. Otherwise the user has gone on with that rebase, or has begun another.
func (v *View) ownVersionHolds(p place) bool {
	if !p.keepsOwnVersion() {
		return false
	}
	own, errOwn := v.own.read(p.path, maxText)
	real, errReal := v.real.read(p.path, 2*maxText)
	return errOwn == nil && errReal == nil && repo.Disarmer(p.name)(string(own)) == string(real)
}
