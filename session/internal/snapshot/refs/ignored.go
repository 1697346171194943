package refs

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/hostgit"
)

// Ignored picks the paths that the view's rules, or those in excludes, tell git to ignore. A folder's path may end
// in a slash. Git gets only the rules, in an empty repository, and so opens no file that a box wrote.
func (v View) Ignored(ctx context.Context, git *hostgit.Git, excludes string, paths []string) ([]string, error) {
	files := map[string]string{".git/HEAD": "ref: refs/heads/main\n", ".git/objects/none": "", ".git/refs/none": "",
		".git/info/exclude": excludes + "\n" + v.Text(".git/info/exclude")}
	seen := map[string]bool{}
	var question strings.Builder
	for _, path := range paths {
		question.WriteString("./" + path + "\x00") // a colon at the start would have a meaning
		for dir := filepath.Dir(filepath.Clean(path)); !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			name := filepath.Join(dir, ".gitignore")
			if text := v.Text(name); text != "" && !slices.Contains(strings.Split(dir, "/"), ".git") {
				files[name] = text
			}
		}
	}
	box, err := git.Start(ctx, hostgit.Folder{Path: "/rules", Files: files})
	if err != nil {
		return nil, err
	}
	defer box.Close()
	answer, err := box.Run(ctx, hostgit.Command{Args: []string{"-C", "/rules", "check-ignore", "--no-index", "--stdin", "-z"}, Input: question.String()})
	exit, ran := errors.AsType[*nsbox.ExitError](err)
	if none := ran && exit.ExitCode() == 1; err != nil && !none {
		return nil, fmt.Errorf("cannot tell which files git ignores: %w", hostgit.AsOwn(err))
	}
	var picked []string
	for path := range strings.SplitSeq(answer, "\x00") {
		if path = filepath.Clean(path); path != "." {
			picked = append(picked, path)
		}
	}
	return picked, nil
}
