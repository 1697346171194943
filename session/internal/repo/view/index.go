package view

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/repo"
)

// checkIndex refuses an index with a new gitlink. The host's git status enters the folder of
// each gitlink, and would run the commands of a repository that the box has put there.
func (v *View) checkIndex(p place, data []byte) error {
	common := p.gitDir
	if isRecord(common) {
		common = path.Join(common, "../..")
	}
	repository, hashSize := v.onHost(common), repo.HashSize(v.ownAt(path.Join(common, "config")).GitDir)
	parse := func(data []byte) ([]string, error) {
		// The shared part of a split index is a private name, so the real one cannot change afterwards.
		return repo.Gitlinks(data, hashSize, func(name string) ([]byte, error) {
			return v.real.read(path.Join(p.gitDir, name), maxData)
		})
	}
	gitlinks, err := parse(data)
	if err != nil {
		return unix.EPERM
	}
	known := v.protectedGitlinks(p.gitDir, repository)
	var real []string // what the user has staged since the start
	for _, gitlink := range gitlinks {
		if known[gitlink] && !strings.HasSuffix(gitlink, "/") {
			continue
		}
		if real == nil {
			old, _ := v.real.read(p.path, maxData) // without an index, each gitlink is new
			real, _ = parse(old)
			slices.Sort(real)
		}
		// A folder of a sparse index could hold any gitlink.
		_, staged := slices.BinarySearch(real, gitlink)
		if strings.HasSuffix(gitlink, "/") || !staged && !v.AllowGitlink(repository, gitlink) {
			return unix.EPERM
		}
	}
	return nil
}

// protectedGitlinks returns the gitlinks whose folders were protected when the box started. A worktree
// that the box has made is the box's own anyway, and may have those of the repository's other worktrees.
func (v *View) protectedGitlinks(gitDir, repository string) map[string]bool {
	known, isNew := map[string]bool{}, isRecord(gitDir) && !v.isInUse(gitDir)
	for other, gitlinks := range v.Plan().Gitlinks {
		if other == v.onHost(gitDir) || isNew && (other == repository || path.Dir(other) == repository+"/worktrees") {
			for _, gitlink := range gitlinks {
				known[gitlink] = true
			}
		}
	}
	return known
}
