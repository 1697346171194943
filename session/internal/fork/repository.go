package fork

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/copier"
	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/repo/private"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

const maxGitFile = 4 << 20

// Source says what to copy, besides the project's folder.
type Source struct {
	// GitDir is the project's git directory, and Common the one that it shares with other worktrees. A plan has
	// vouched for both. They are empty without a repository.
	GitDir, Common string

	// From, if set, names the commit at which the copy starts clean. Excludes has the user's own rules for what git ignores.
	From     string
	Excludes func(checkout string) string

	Host     private.Host
	Progress func(record.Progress) // may be nil
}

// shared lists what the copy of a linked worktree takes from the common git directory, besides packed refs and objects.
// The rest of that directory belongs to the main checkout.
var shared = []string{"refs", "reftable", "logs", "config", "hooks", "info", "shallow", "lfs", "rr-cache", "description"}

// Copy fills [Fork.Files] with all that the project holds and a repository of its own. It returns what it could not copy.
func (f *Fork) Copy(ctx context.Context, s Source) (leftOut []tree.Omission, err error) {
	var commit, branch string
	// A dropped fork of this name may have left the settings and hooks of its boxes.
	if err = safefs.RemoveAll(repo.OwnOf(s.Host.State, f.Project, f.Files()).Dir); err == nil && s.Common != "" {
		err = private.CheckRefs(s.Common)
	}
	if err == nil && s.From != "" {
		commit, branch, err = f.resolve(ctx, s)
	}
	if err == nil {
		leftOut, err = f.copyAll(ctx, s)
	}
	if err == nil && s.From != "" {
		err = f.checkOut(ctx, s, commit, branch)
	}
	return leftOut, err
}

func (f *Fork) copyAll(ctx context.Context, s Source) ([]tree.Omission, error) {
	counter := record.New(record.Options{Progress: s.Progress}, record.ToCompare)
	defer counter.ReportProgress()()
	c := copier.New(ctx, &counter.Entries, &counter.BytesRead)
	defer c.Close()

	own := filepath.Join(f.Files(), ".git")
	elsewhere := s.GitDir != "" && s.GitDir != filepath.Join(f.Project, ".git")
	linked := s.Common != s.GitDir
	err := c.Tree(f.Project, f.Files(), ".", func(name string) bool { return name != ".git" || !elsewhere })
	if err == nil && linked {
		err = c.Tree(s.Common, own, ".git", func(name string) bool { return slices.Contains(shared, name) })
	}
	if err == nil && elsewhere {
		tiesToCommon := []string{"commondir", "gitdir", "locked", "reftable"}
		err = c.Tree(s.GitDir, own, ".git", func(name string) bool { return !linked || !slices.Contains(tiesToCommon, name) })
		c.DotGits = append(c.DotGits, ".git")
	}
	for _, last := range []string{"packed-refs", "objects"} { // after all that can name an object
		if err == nil && linked {
			err = c.Tree(s.Common, own, ".git", func(name string) bool { return name == last })
		}
	}
	for _, dotGit := range c.DotGits {
		if err == nil {
			err = f.detach(s, dotGit)
		}
	}
	if _, noReftable := os.Lstat(filepath.Join(own, "reftable")); err == nil && linked && noReftable == nil {
		err = copyHead(ctx, s, own)
	}
	if info, missing := os.Lstat(f.Project); err == nil && missing == nil {
		err = os.Chmod(f.Files(), info.Mode().Perm())
	}
	slices.SortFunc(c.LeftOut, func(a, b tree.Omission) int { return strings.Compare(a.Path, b.Path) })
	return c.LeftOut, err
}

// inCopy returns where the fork has a path of the project or of its git directory, or "".
func (f *Fork) inCopy(s Source, path string) string {
	switch {
	case hostpath.Within(s.GitDir, path):
		return filepath.Join(f.Files(), ".git", path[len(s.GitDir):])
	case hostpath.Within(f.Project, path):
		return f.Files() + path[len(f.Project):]
	}
	return ""
}

// detach removes the paths by which a .git of the copy still names the original. Otherwise git, run in the fork's
// folder on the host, would work on the project. It writes relative paths, which are valid both there and in the box.
func (f *Fork) detach(s Source, dotGit string) error {
	gitDir := filepath.Join(f.Files(), dotGit)
	checkout := filepath.Dir(gitDir)
	if pointer, err := safefs.ReadFile(safefs.Cwd, gitDir, maxGitFile); err == nil {
		named, ok := strings.CutPrefix(strings.TrimRight(string(pointer.Data), "\r\n"), "gitdir: ")
		if !filepath.IsAbs(named) {
			named = filepath.Join(f.Project, filepath.Dir(dotGit), named)
		}
		if gitDir = f.inCopy(s, filepath.Clean(named)); !ok || gitDir == "" {
			return nil
		}
		relative, _ := filepath.Rel(checkout, gitDir) // both are absolute
		if err := rewrite(filepath.Join(checkout, ".git"), "gitdir: "+relative+"\n"); err != nil {
			return err
		}
	}
	for _, name := range []string{"config", "config.worktree"} {
		if err := claimCheckout(filepath.Join(gitDir, name), checkout); err != nil {
			return err
		}
	}
	return f.forgetWorktrees(gitDir)
}

// claimCheckout overrides the settings of a config that put the working tree elsewhere, or deny that there is one.
func claimCheckout(config, checkout string) error {
	file, _ := safefs.ReadFile(safefs.Cwd, config, maxGitFile) // what cannot be read says nothing
	settings, _ := gitconfig.Parse(string(file.Data))
	relative, _ := filepath.Rel(filepath.Dir(config), checkout) // both are absolute
	more := ""
	if named := gitconfig.Last(settings, "core.worktree"); named != "" && named != relative {
		more += "\tworktree = \"" + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(relative) + "\"\n"
	}
	if gitconfig.Last(settings, "core.bare") == "true" && filepath.Dir(config) == filepath.Join(checkout, ".git") {
		more += "\tbare = false\n"
	}
	if more == "" {
		return nil
	}
	return rewrite(config, string(file.Data)+"\n[core]\n"+more)
}

// forgetWorktrees removes the records of worktrees outside the project, which "git worktree repair" would take over.
func (f *Fork) forgetWorktrees(gitDir string) error {
	records := filepath.Join(gitDir, "worktrees")
	dir, err := safefs.Open(safefs.Cwd, records, safefs.ForListing)
	if err != nil {
		return nil //nolint:nilerr // most repositories have none
	}
	defer unix.Close(dir)
	names, err := safefs.List(dir)
	for _, name := range names {
		back, unreadable := safefs.ReadFile(dir, name+"/gitdir", maxGitFile)
		path := string(back.Data)
		if !filepath.IsAbs(path) {
			path = filepath.Join(f.Project+records[len(f.Files()):], name, path)
		}
		if unreadable == nil && !hostpath.Within(f.Project, path) {
			err = errors.Join(err, safefs.RemoveAll(filepath.Join(records, name)))
		}
	}
	return err
}

// rewrite replaces a file of the copy. It follows no link, since the copy has the project's links, which may lead
// anywhere.
func rewrite(path, text string) error {
	dir, err := safefs.Open(safefs.Cwd, filepath.Dir(path), safefs.AsFolder)
	if err == nil {
		defer unix.Close(dir)
		defer safefs.Grant(dir, 0o700)()
		err = safefs.Replace(dir, filepath.Base(path), []byte(text), safefs.Attributes{Mode: 0o644})
	}
	return safefs.PathError("write", path, err)
}

// copyHead gives the copy a linked worktree's HEAD, which is in a reftable of its own.
func copyHead(ctx context.Context, s Source, own string) error {
	git, err := s.Host.Git()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, hostgit.Patience)
	defer cancel()
	box, err := git.Start(ctx, hostgit.Folder{Path: s.Common, GitDir: true}, hostgit.Folder{Path: own, GitDir: true, Writable: true})
	if err != nil {
		return err
	}
	defer box.Close()
	set := []string{"symbolic-ref", "HEAD"}
	head, err := box.In(s.GitDir).Line(ctx, set...)
	if detached := err != nil; detached {
		set = []string{"update-ref", "--no-deref", "HEAD"}
		head, err = box.In(s.GitDir).Line(ctx, "rev-parse", "HEAD")
	}
	if err == nil {
		_, err = box.In(own).Line(ctx, append(set, head)...)
	}
	if err != nil {
		return fmt.Errorf("cannot copy the worktree's HEAD: %w", err)
	}
	return nil
}
