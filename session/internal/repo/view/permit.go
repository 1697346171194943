package view

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// mayOpen refuses what another mount was meant to cover.
func (v *View) mayOpen(p place) error {
	if _, ok := v.excludes(p); ok {
		return nil
	}
	if slices.ContainsFunc(v.Covered, func(covered string) bool { return within(covered, p.path) }) {
		return unix.EACCES
	}
	return nil
}

// excludes returns the text of a place that [Options.Excludes] stands in for.
func (v *View) excludes(p place) (string, bool) {
	if p.name != "info/exclude" || v.Excludes == nil {
		return "", false
	}
	return v.Excludes(path.Join(v.Target, p.path))
}

// mayChange refuses the records of worktrees that the box cannot see. To git in the box
// those worktrees look deleted, so it would prune their records.
func (v *View) mayChange(p place) error {
	if name := strings.ToLower(p.name); within("logs/refs/remotes", name) && v.Reflog != nil { // some file systems ignore case
		v.Reflog(strings.TrimPrefix(name, "logs/"))
	}
	if _, ok := v.excludes(p); ok {
		return unix.EROFS
	}
	if p.record != "" && !v.isInUse(p.record) {
		if pointer, err := v.real.read(p.record+"/gitdir", maxText); err == nil && v.isOthersWorktree(p.record, string(pointer)) {
			return unix.EROFS
		}
	}
	return v.mayOpen(p)
}

// isOthersWorktree reports whether a record's gitdir file names a folder of the host that the box cannot write.
func (v *View) isOthersWorktree(record, pointer string) bool {
	folder := filepath.Dir(v.resolve(record, pointer))
	return !v.Writable(folder) && unix.Access(folder, unix.F_OK) == nil
}

// resolve returns the path in the box that a pointer in a folder of the view names.
func (v *View) resolve(folder, pointer string) string {
	if pointer = strings.TrimRight(pointer, "\r\n"); filepath.IsAbs(pointer) {
		return filepath.Clean(pointer)
	}
	return filepath.Join(v.Target, folder, pointer)
}

// isInUse reports whether a git directory has, or holds one that has, a worktree which the box was given.
func (v *View) isInUse(gitDir string) bool {
	for used := range v.Plan().Trees {
		if hostpath.Within(v.onHost(gitDir), used) {
			return true
		}
	}
	return false
}

func (v *View) onHost(p string) string { return path.Join(v.Own.GitDir, p) }

// isDisposable reports whether the box may remove the whole git directory of a place, as
// git does for a worktree that is removed, and for a clone that has failed.
func (v *View) isDisposable(p place) bool {
	return v.made[p.gitDir] || p.record != "" && !v.isInUse(p.record)
}

// mayRemove decides about a real file or folder. Call mayChange first.
func (v *View) mayRemove(p place, mode uint32) error {
	switch how := p.ruleFor(mode); {
	case p.name == "HEAD.lock":
		// It is the host's. If the box made another in its place, the host's git would rename that to HEAD.
		return unix.EPERM
	case v.isDisposable(p), within("rr-cache", p.name):
		return nil
	case how == refused, how == private, v.Modules == "" && slices.Contains(essentials, p.name):
		return unix.EPERM
	}
	return nil
}
