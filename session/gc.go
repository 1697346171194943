package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/session/escape"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/state"
	"github.com/nsbox/nsbox/session/internal/words"
)

// holdings are what the state folder has of one project.
type holdings struct {
	store.Collected
	Homes   int64 `json:"homes"`             // bytes of disk
	Gone    bool  `json:"gone,omitempty"`    // nothing is at the project's path
	Removed bool  `json:"removed,omitempty"` // its snapshots and homes were deleted

	project   string
	homes     []string
	snapshots *snapshot.Store
}

// GC applies the limits to the snapshots of every project, frees what no session needs, and reports the disk that
// snapshots and sandbox homes take. What belongs to a project that is gone stays, unless FreeGone agrees.
func (h *History) GC(ctx context.Context) error {
	in, err := beginHistory(h.Request)
	if err == nil {
		err = in.Stack(nil)
	}
	if err != nil {
		return err
	}
	projects, failure := store.Projects(in.State)
	if len(projects) == 0 && failure == nil && !h.JSON {
		h.Request.notify(hint.Errorf("there are no snapshots"))
	}
	homes := home.Stored(in.State, projects)
	unknown := homes[""]
	delete(homes, "")
	results := map[string]*holdings{}
	var gone []*holdings
	for _, project := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(projects, maps.Keys(homes))))) {
		held := &holdings{project: project, homes: homes[project], Homes: diskUse(homes[project])}
		results[project] = held
		if err := h.collect(ctx, in, held); errors.Is(err, store.ErrLocked) {
			h.Request.notify(hint.Errorf("%q is left as it is: %w", project, store.ErrLocked))
		} else if err != nil {
			failure = errors.Join(failure, fmt.Errorf("%q: %w", project, err))
		} else if held.Gone && h.offer(in.State, held) {
			gone = append(gone, held)
		}
	}
	failure = errors.Join(failure, in.privateHost().Tidy())
	if len(unknown) > 0 {
		h.printf("%s of unknown projects, in %q: %s\n", words.Plural(len(unknown), "home"), filepath.Join(in.State, "homes"), mib(diskUse(unknown)))
	}
	if len(gone) > 0 && h.FreeGone != nil && h.FreeGone() {
		for _, held := range gone {
			failure = errors.Join(failure, h.free(ctx, in, held))
		}
	} else if len(gone) > 0 {
		h.Request.notify(hint.Errorf("the snapshots and homes of what is gone are kept").
			Hint("to restore a project, make its folder and run nsbox undo there; to free them: nsbox gc --yes"))
	}
	if h.JSON {
		return errors.Join(failure, escape.JSON(h.Out, results))
	}
	if len(results) > 0 {
		h.printf("nsbox takes %s in %q\n", mib(state.DiskUse(in.State)), in.State)
	}
	return failure
}

func (h *History) collect(ctx context.Context, in stores, held *holdings) (err error) {
	if held.snapshots, err = in.afterwards(held.project); err != nil {
		return err
	}
	_, err = os.Lstat(held.project)
	if held.Gone = safefs.Missing(err); held.Gone {
		held.snapshots.KeepAll = true // these may be the last copies
	} else if held.snapshots.KeepAll {
		h.Request.notify(hint.Errorf("no session of %q is dropped, since its config cannot be used", held.project).
			Hint("review it with: nsbox trust --project %s", hostpath.Quote(held.project)))
	}
	held.Collected, err = held.snapshots.GC(ctx)
	for _, note := range held.Losses.Notes() {
		h.Request.notify(hint.Errorf("%q: %w", held.project, note))
	}
	if err != nil {
		return err
	}
	h.printf("%q: kept %s in %s, dropped %d, freed %s; its homes take %s\n",
		held.project, words.Plural(held.Kept, "session"), mib(held.Size), held.Dropped, mib(held.Freed), mib(held.Homes))
	if len(held.Damaged) > 0 {
		h.Request.notify(hint.Errorf("in %q these sessions are damaged: %v", held.project, held.Damaged))
	}
	return nil
}

// offer says that a project is gone, and reports whether that is sure enough to delete its things.
func (h *History) offer(stateDir string, held *holdings) bool {
	if forks, err := fork.List(stateDir, held.project); err != nil {
		h.Request.notify(hint.Errorf("%q is gone and may have forks, so its snapshots and homes are kept: %w", held.project, err))
		return false
	} else if len(forks) > 0 {
		path := hostpath.Quote(held.project)
		h.Request.notify(hint.Errorf("%q is gone but has the fork %q, so its snapshots and homes are kept", held.project, forks[0].Name).
			Hint("to list its forks: mkdir -p %s && nsbox forks --project %[1]s", path))
		return false
	}
	if !mayBeUnmounted(held.project) {
		h.Request.notify(hint.Errorf("%q is gone, and its snapshots and homes take %s", held.project, mib(held.Size+held.Homes)))
		return true
	}
	var folders string
	for _, folder := range append([]string{held.snapshots.Dir()}, held.homes...) {
		if _, err := os.Lstat(folder); err == nil {
			folders += " " + hostpath.Quote(folder)
		}
	}
	h.Request.notify(hint.Errorf("%q is gone, or on a drive that is not mounted, so its snapshots and homes are kept", held.project).
		Hint("to restore it, make that folder and run nsbox undo there; to drop them: chmod -R u+rwX%s && rm -r%[1]s", folders))
	return false
}

// mayBeUnmounted is true of a missing path whose parent is missing too, or empty as a mount point is, or a folder
// in which drives appear.
func mayBeUnmounted(path string) bool {
	parent := filepath.Dir(path)
	siblings, _ := os.ReadDir(parent) // one that cannot be listed counts as empty
	holdsDrives := slices.Contains([]string{"/mnt", "/media"}, parent) ||
		slices.Contains([]string{"/media", "/run/media"}, filepath.Dir(parent))
	return len(siblings) == 0 || holdsDrives
}

func (h *History) free(ctx context.Context, in stores, held *holdings) error {
	claim, err := boxes.Exclude(ctx, in.State, held.project)
	if err != nil {
		return hint.Errorf("%q is in use, so nothing of it was deleted", held.project).Hint("end the box there, then run nsbox gc again")
	}
	defer claim.Close()
	if _, err := os.Lstat(held.project); !safefs.Missing(err) {
		return nil // it came back while the user thought
	}
	err = in.at(held.project).dropHeldFiles(ctx)
	for _, folder := range held.homes {
		err = cmp.Or(err, home.Remove(folder))
	}
	if err == nil {
		err = held.snapshots.Remove(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot delete all that belongs to %q: %w", held.project, err)
	}
	freed := held.Size + held.Homes
	held.Collected = store.Collected{Dropped: held.Dropped + held.Kept, Freed: held.Freed + freed}
	held.Homes, held.Removed = 0, true
	h.printf("%q: deleted its snapshots and homes, freed %s\n", held.project, mib(freed))
	return nil
}

func (h *History) printf(format string, args ...any) {
	if !h.JSON {
		fmt.Fprintf(h.Out, format, args...)
	}
}

func diskUse(folders []string) (size int64) {
	for _, folder := range folders {
		size += state.DiskUse(folder)
	}
	return size
}

func mib(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
