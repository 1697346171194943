package refs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Ignore tells what git ignores, from the sources that are not in a tree. A checkout is "." or the path of a repository
// in the tree.
type Ignore struct {
	Excludes func(checkout string) string                   // the rules that lie outside the tree
	Tracked  func(checkout string, paths []string) []string // picks those that git tracks, and so never ignores
}

// Checkout returns the innermost repository or submodule that holds a path in all the views. A repository that some
// view lacks does not count, or a box could switch off the project's ignore rules with "git init".
func Checkout(path string, views ...View) string {
	dir := filepath.Dir(path)
	for dir != "." && slices.ContainsFunc(views, func(v View) bool { return v.Root.Find(dir).Child(".git") == nil }) {
		dir = filepath.Dir(dir)
	}
	return dir
}

// Pick returns the paths that git ignores in one of the views, each by the rules of its own repository.
func (ig Ignore) Pick(ctx context.Context, git *hostgit.Git, paths []string, views ...View) (map[string]bool, error) {
	ignored, byCheckout := map[string]bool{}, map[string][]string{}
	for _, path := range paths {
		checkout := Checkout(path, views...)
		name := strings.TrimPrefix(path, checkout+"/")
		if slices.ContainsFunc(views, func(v View) bool { return v.Root.Find(path).IsDir() }) {
			name += "/"
		}
		byCheckout[checkout] = append(byCheckout[checkout], name)
	}
	for checkout, names := range byCheckout {
		var picked []string
		excludes := ig.Excludes(checkout)
		var asked map[string]string
		for _, v := range views {
			rules := v.ignoreRules(checkout, excludes, names)
			if maps.Equal(rules, asked) { // each question takes a box, and most changes leave the rules alone
				continue
			}
			asked = rules
			more, err := askIgnored(ctx, git, rules, names)
			if picked = append(picked, more...); err != nil {
				return nil, fmt.Errorf("cannot tell which files git ignores: %w", err)
			}
		}
		for _, name := range picked {
			ignored[tree.Join(checkout, name)] = true
		}
		for _, name := range ig.Tracked(checkout, picked) {
			delete(ignored, tree.Join(checkout, name))
		}
	}
	return ignored, nil
}

// ignoreRules returns the files of rules that bear on some names in a checkout, by their paths in it.
func (v View) ignoreRules(checkout, excludes string, names []string) map[string]string {
	files := map[string]string{".git/info/exclude": excludes + "\n" + v.Text(tree.Join(checkout, ".git/info/exclude"))}
	seen := map[string]bool{}
	for _, name := range names {
		for dir := filepath.Dir(filepath.Clean(name)); !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			rules := filepath.Join(dir, ".gitignore")
			if text := v.Text(tree.Join(checkout, rules)); text != "" && !slices.Contains(strings.Split(dir, "/"), ".git") {
				files[rules] = text
			}
		}
	}
	return files
}

// askIgnored returns the names that git ignores. Git sees only copies of the rules, in an empty repository, so
// that it opens no file that a box wrote.
func askIgnored(ctx context.Context, git *hostgit.Git, rules map[string]string, names []string) (picked []string, err error) {
	files := map[string]string{".git/HEAD": "ref: refs/heads/main\n", ".git/objects/none": "", ".git/refs/none": ""}
	maps.Copy(files, rules)
	var question strings.Builder
	for _, name := range names {
		question.WriteString("./" + name + "\x00") // a colon at the start would have a meaning
	}
	box, err := git.Start(ctx, hostgit.Folder{Path: "/rules", Files: files})
	if err != nil {
		return nil, err
	}
	defer box.Close()
	answer, err := box.Run(ctx, hostgit.Command{Args: []string{"-C", "/rules", "check-ignore", "--no-index", "--stdin", "-z"}, Input: question.String()})
	exit, ran := errors.AsType[*nsbox.ExitError](err)
	if none := ran && exit.ExitCode() == 1; err != nil && !none {
		return nil, hostgit.AsOwn(err)
	}
	for name := range strings.SplitSeq(answer, "\x00") {
		if name = filepath.Clean(name); name != "." {
			picked = append(picked, name)
		}
	}
	return picked, nil
}
