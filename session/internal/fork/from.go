package fork

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// fromFile has the value of --from with which the fork was made.
const fromFile = "from"

// CheckFrom refuses to continue a fork that was not made from ref, unless that is empty.
func (f *Fork) CheckFrom(ref string) error {
	if made, _ := os.ReadFile(filepath.Join(f.Dir, fromFile)); ref != "" && string(made) != ref {
		return hint.Errorf("the fork %s exists, and was not made from %q", f.Name, ref).Hint("leave out --from to go on with it, or pick another name")
	}
	return nil
}

// resolve returns the commit that s.From names in the project, and the branch to check it out on.
func (f *Fork) resolve(ctx context.Context, s Source) (commit, branch string, err error) {
	if s.GitDir == "" {
		return "", "", hint.Errorf("--from needs a project that is the top of a git repository").Hint("leave out --from, or in a subfolder add --repo")
	}
	git, err := s.Host.Git()
	if err != nil {
		return "", "", err
	}
	box, err := git.Start(ctx, repo.Folders(s.Common)...)
	if err != nil {
		return "", "", err
	}
	defer box.Close()
	if commit, err = box.In(s.GitDir).Line(ctx, "rev-parse", "--verify", "--quiet", s.From+"^{commit}"); err != nil || !refs.IsObjectID(commit) {
		return "", "", hint.Errorf("%q is no commit of the project", s.From).Hint("give --from a branch, a tag or a commit's ID")
	}
	full, _ := box.In(s.GitDir).Line(ctx, "rev-parse", "--symbolic-full-name", s.From) // a commit's ID has none
	if branch, ok := strings.CutPrefix(full, "refs/heads/"); ok {
		return commit, branch, nil
	}
	return commit, "fork-" + f.Name, nil
}

// checkOut leaves in the copy only the files of a commit, and those that git ignored. No box has had the copy yet, so git
// may obey its config, as it must for a sparse checkout. Whatever that runs stays in git's box.
func (f *Fork) checkOut(ctx context.Context, s Source, commit, branch string) error {
	git, err := s.Host.Git()
	if err != nil {
		return err
	}
	own := filepath.Join(f.Files(), ".git")
	folders := repo.Folders(own)
	folders[len(folders)-1] = hostgit.Folder{Path: f.Files(), Writable: true}
	box, err := git.Start(ctx, append(folders, hostgit.Folder{Path: "/.user", Files: map[string]string{"ignore": s.Excludes(".")}})...)
	if err != nil {
		return err
	}
	defer box.Close()
	var settings []string
	for _, setting := range []string{"core.excludesFile=/.user/ignore", "core.hooksPath=/dev/null", "core.fsmonitor=",
		"filter.lfs.process=git-lfs filter-process", "filter.lfs.required=false", "lfs.skipDownloadErrors=true"} {
		settings = append(settings, "-c", setting)
	}
	run := func(dir string, args ...string) (output string) {
		if err == nil {
			output, err = box.Run(ctx, hostgit.Command{Args: slices.Concat(settings, []string{"-C", dir}, args)})
		}
		return output
	}
	var clean func(dir string)
	clean = func(dir string) {
		run(dir, "clean", "-ffdq")
		for entry := range strings.SplitSeq(run(dir, "ls-files", "-z", "--stage"), "\x00") {
			if about, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(about, "160000 ") {
				if _, missing := os.Lstat(filepath.Join(dir, name, ".git")); missing == nil {
					clean(filepath.Join(dir, name))
				}
			}
		}
	}
	for _, name := range []string{"rebase-merge", "rebase-apply", "sequencer"} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(own, name)))
	}
	clean(f.Files())
	run(f.Files(), "checkout", "--quiet", "--force", "--recurse-submodules", "--ignore-other-worktrees", "-B", branch, commit)
	if err != nil {
		return hint.Default(fmt.Errorf("cannot check out %q: %w", s.From, hostgit.AsOwn(err)), "check it out in the project once, so that git fetches what it lacks")
	}
	return os.WriteFile(filepath.Join(f.Dir, fromFile), []byte(s.From), 0o600)
}
