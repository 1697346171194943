package fork

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// ignored returns those of the paths that git ignores and does not track. The rules that the fork was made with
// count as well as the present ones, or a fork that deleted everything would delete the project's .env.
func (w *Work) ignored(ctx context.Context, paths []string) (map[string]bool, error) {
	git, err := w.Git()
	if err != nil && w.Base.Root.Child(".git") == nil {
		return map[string]bool{}, nil
	} else if err != nil {
		return nil, err
	}
	question := slices.Clone(paths)
	for i, path := range paths {
		if cmp.Or(w.Now.Root.Find(path), w.Base.Root.Find(path)).IsDir() {
			question[i] += "/"
		}
	}
	found := map[string]bool{}
	byCheckout := map[string][]string{}
	for _, side := range []refs.View{w.made, w.Now} {
		picked, err := side.Ignored(ctx, git, w.Excludes, question)
		if err != nil {
			return nil, err
		}
		for _, path := range picked {
			checkout := w.checkoutOf(path)
			found[path] = true
			byCheckout[checkout] = append(byCheckout[checkout], strings.TrimPrefix(path, checkout+"/"))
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
