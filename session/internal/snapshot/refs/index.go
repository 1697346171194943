package refs

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Staging is what an index has for each path: a line "MODE OBJECT STAGE" for each stage.
type Staging map[string]string

// Staged reads the index of a git directory, which is relative to Dir, in each of the views.
func (r Repository) Staged(ctx context.Context, dir string, views ...View) (all []Staging, err error) {
	// Git gets a copy of each index, and of the shared files of a split index.
	dir, files := filepath.Join(r.Dir, dir), map[string]string{}
	for i, v := range views {
		for n := range tree.Pairs(v.Root.Find(dir), nil) {
			if n.Name == "index" {
				files[fmt.Sprint("index", i)] = v.Text(tree.Join(dir, n.Name))
			} else if strings.HasPrefix(n.Name, SharedIndex) && files[n.Name] == "" {
				files[n.Name] = v.Text(tree.Join(dir, n.Name))
			}
		}
	}
	g, err := r.startCopy(ctx, views[0], files)
	if err != nil {
		return nil, err
	}
	defer g.Box.Close()
	for i := range views {
		listed, err := g.Do(ctx, hostgit.Command{Args: []string{"ls-files", "-z", "--stage"},
			Env: []string{fmt.Sprint("GIT_INDEX_FILE=", copyDir, "/index", i)}})
		if err != nil {
			return nil, err
		}
		staged := Staging{}
		for line := range strings.SplitSeq(listed, "\x00") {
			if about, path, ok := strings.Cut(line, "\t"); ok {
				staged[path] += about + "\n"
			}
		}
		all = append(all, staged)
	}
	return all, nil
}

// SharedIndex begins the name of the file that has most entries of a split index.
const SharedIndex = "sharedindex."

// A Restage takes the agent's work out of an index that also holds what the user has staged.
type Restage struct {
	Dir      string  // the git directory of the checkout, relative to the repository's
	From, To string  // the commit that is checked out, before and after the refs have moved
	Entries  Staging // what to put back; an empty entry removes its path
}

func (m *mover) restage(ctx context.Context, r *Restage) error {
	g := m.Box.In(filepath.Join(m.Dir, r.Dir))
	if r.From != r.To && IsObjectID(r.From) && IsObjectID(r.To) {
		// Git refuses if the user has staged a file that differs between the two. Then only the entries go back.
		_, _ = g.Run(ctx, "", "read-tree", "-i", "-m", r.From, r.To)
	}
	if len(r.Entries) == 0 {
		return nil
	}
	none, err := g.Run(ctx, "", "hash-object", "--stdin") // any ID of the right length
	var changes strings.Builder
	for path, lines := range r.Entries {
		fmt.Fprintf(&changes, "0 %s 0\t%s\x00", strings.TrimSpace(none), path)
		for line := range strings.Lines(lines) {
			fmt.Fprintf(&changes, "%s\t%s\x00", strings.TrimSpace(line), path)
		}
	}
	if err == nil {
		_, err = g.Run(ctx, changes.String(), "update-index", "-z", "--index-info")
	}
	return err
}
