package fork

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// ignored returns those of the paths that git ignores and does not track. The rules from before count as well as the
// present ones, or a fork that deleted everything would delete the project's .env.
func (w *Work) ignored(ctx context.Context, paths []string) (map[string]bool, error) {
	git, err := w.Git()
	if err != nil && w.Base.Root.Child(".git") == nil {
		return map[string]bool{}, nil
	} else if err != nil {
		return nil, err
	}
	var question strings.Builder
	for _, path := range paths {
		question.WriteString("./" + path) // a leading colon would be magic
		if w.Now.Root.Find(path).IsDir() || w.Now.Root.Find(path) == nil && w.Base.Root.Find(path).IsDir() {
			question.WriteByte('/')
		}
		question.WriteByte(0)
	}
	// Git gets only the rules, in an empty repository, and so never opens a file of the fork.
	sides := []hostgit.Folder{{Path: "/before", Files: w.rules(w.Base, paths)}, {Path: "/after", Files: w.rules(w.Now, paths)}}
	box, err := git.Start(ctx, sides...)
	if err != nil {
		return nil, err
	}
	defer box.Close()
	found := map[string]bool{}
	byCheckout := map[string][]string{}
	for _, side := range sides {
		answer, err := box.Run(ctx, hostgit.Command{Args: []string{"-C", side.Path, "check-ignore", "--no-index", "--stdin", "-z"}, Input: question.String()})
		exit, ran := errors.AsType[*nsbox.ExitError](err)
		if none := ran && exit.ExitCode() == 1; err != nil && !none {
			return nil, fmt.Errorf("cannot tell which files git ignores: %w", hostgit.AsOwn(err))
		}
		for path := range strings.SplitSeq(answer, "\x00") {
			if path = filepath.Clean(path); path != "." {
				checkout := w.checkoutOf(path)
				found[path] = true
				byCheckout[checkout] = append(byCheckout[checkout], strings.TrimPrefix(path, checkout+"/"))
			}
		}
	}
	for checkout, list := range byCheckout {
		for _, path := range w.Tracked(checkout, list) {
			delete(found, tree.Join(checkout, path))
		}
	}
	return found, nil
}

// checkoutOf returns the innermost repository or submodule that held a path when the fork was made.
func (w *Work) checkoutOf(path string) string {
	dir := filepath.Dir(path)
	for dir != "." && w.Base.Root.Find(dir).Child(".git") == nil {
		dir = filepath.Dir(dir)
	}
	return dir
}

// rules returns the files of a checkout that has nothing but the rules which bear on the paths.
func (w *Work) rules(view refs.View, paths []string) map[string]string {
	files := map[string]string{".git/HEAD": "ref: refs/heads/main\n", ".git/objects/empty": "", ".git/refs/empty": "",
		".git/info/exclude": w.Excludes + "\n" + view.Text(".git/info/exclude")}
	seen := map[string]bool{}
	for _, dir := range paths {
		for dir != "." && !seen[filepath.Dir(dir)] && !slices.Contains(strings.Split(dir, "/"), ".git") {
			dir = filepath.Dir(dir)
			seen[dir] = true
			if text := view.Text(tree.Join(dir, ".gitignore")); text != "" {
				files[tree.Join(dir, ".gitignore")] = text
			}
		}
	}
	return files
}
