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

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Usage says what nsbox's state folder holds. Sizes are bytes of disk.
type Usage struct {
	Folder   string
	Size     int64
	Projects []*Holdings // sorted by path

	// The first release did not record the project of a sandbox home. These count the homes whose project is not known.
	UnknownHomes int
	UnknownSize  int64
}

// Holdings are the snapshots and sandbox homes that the state folder has of one project. Sizes are bytes of disk.
type Holdings struct {
	Project string `json:"-"`

	Kept    int   `json:"kept"`              // how many sessions are stored
	Dropped int   `json:"dropped"`           // how many sessions this call dropped
	Size    int64 `json:"size"`              // of the snapshots that are kept
	Freed   int64 `json:"freed"`             // by this call
	Damaged []int `json:"damaged,omitempty"` // the sessions whose list of files is damaged

	Homes   int64 `json:"homes"`             // the size of its sandbox homes
	Gone    bool  `json:"gone,omitempty"`    // nothing is at the project's path, and it was not found elsewhere
	Removed bool  `json:"removed,omitempty"` // its snapshots and homes were deleted
	CanFree bool  `json:"-"`                 // it is gone, has no forks, and is not just on a drive that is unmounted

	homes     []string
	snapshots *snapshot.Store
	in        stores
	thorough  state.Projects // finds moved projects; it is shared, so that each file system is searched once
}

// GC applies the limits to the snapshots of every project, and frees what no session needs. What belongs to a project
// that is gone stays. An error about one project comes with the usage of the others.
func (h *History) GC(ctx context.Context) (usage Usage, failure error) {
	in, err := beginHistory(h.Request)
	if err == nil {
		err = in.Stack("")
	}
	if err != nil {
		return usage, err
	}
	projects, _, _ := knownProjects(in.State)
	thorough := in.Projects()
	thorough.Searched = map[uint64]map[string]string{}
	// Moved projects are found first, so that none of them counts as gone.
	for _, project := range projects {
		if _, err := os.Lstat(project); !safefs.Missing(err) {
			err = in.FollowMoves(project, true)
			failure = errors.Join(failure, err)
		} else if _, err := in.Projects().Find(ctx, project, state.QuickSearch); err != nil {
			return usage, err
		}
	}
	projects, homes, err := knownProjects(in.State)
	failure = errors.Join(failure, err)
	for _, project := range projects {
		held := &Holdings{Project: project, Homes: diskUse(homes[project]), homes: homes[project], in: in, thorough: thorough}
		if err := h.collect(ctx, in, held); errors.Is(err, store.ErrLocked) {
			h.Request.notify(hint.Errorf("%q is left as it is: %w", project, store.ErrLocked))
		} else if err != nil {
			failure = errors.Join(failure, fmt.Errorf("%q: %w", project, err))
		} else {
			held.CanFree = held.Gone && h.canFree(in.State, held)
			usage.Projects = append(usage.Projects, held)
		}
	}
	failure = errors.Join(failure, gitFor(in.Inputs).private().Tidy())
	usage.Folder, usage.Size = in.State, state.DiskUse(in.State)
	usage.UnknownHomes, usage.UnknownSize = len(homes[""]), diskUse(homes[""])
	return usage, failure
}

// knownProjects returns the projects that have snapshots or sandbox homes, and the homes of each.
func knownProjects(stateDir string) (projects []string, homes map[string][]string, err error) {
	projects, err = store.Projects(stateDir)
	homes = home.Stored(stateDir, projects)
	projects = slices.DeleteFunc(slices.AppendSeq(projects, maps.Keys(homes)), func(path string) bool { return path == "" })
	slices.Sort(projects)
	return slices.Compact(projects), homes, err
}

// collect applies the limits to the snapshots of one project and of its chats, and fills in the sizes.
func (h *History) collect(ctx context.Context, in stores, held *Holdings) (err error) {
	if held.snapshots, err = storeAfterBox(in, held.Project); err != nil {
		return err
	}
	_, err = os.Lstat(held.Project)
	if held.Gone = safefs.Missing(err); held.Gone {
		held.snapshots.KeepAll = true // the snapshots may be the last copies of its files
	} else if held.snapshots.KeepAll {
		h.Request.notify(hint.Errorf("no session of %q is dropped, since its config cannot be used", held.Project).
			Hint("review it with: nsbox trust --project %s", hostpath.Quote(held.Project)))
	}
	done, err := held.snapshots.GC(ctx)
	held.Kept, held.Dropped, held.Size, held.Freed, held.Damaged = done.Kept, done.Dropped, done.Size, done.Freed, done.Damaged
	for _, note := range done.Losses.Notes() {
		h.Request.notify(hint.Errorf("%q: %w", held.Project, note))
	}
	if err != nil {
		return err
	}
	folders, err := store.Projects(held.snapshots.Dir())
	for _, folder := range folders {
		chats, failed := in.part(held.snapshots, store.Part{Kind: store.Chats, Path: folder}).GC(ctx)
		held.Size, held.Freed, err = held.Size+chats.Size, held.Freed+chats.Freed, cmp.Or(err, failed)
	}
	if len(held.Damaged) > 0 {
		h.Request.notify(hint.Errorf("in %q these sessions are damaged: %v", held.Project, held.Damaged))
	}
	return err
}

// canFree tells the user that a project is gone, and reports whether its snapshots and homes may be deleted.
func (h *History) canFree(stateDir string, held *Holdings) bool {
	if forks, err := fork.List(stateDir, held.Project); err != nil {
		h.Request.notify(hint.Errorf("%q is gone and may have forks, so its snapshots and homes are kept: %w", held.Project, err))
		return false
	} else if len(forks) > 0 {
		path := hostpath.Quote(held.Project)
		h.Request.notify(hint.Errorf("%q is gone but has the fork %q, so its snapshots and homes are kept", held.Project, forks[0].Name).
			Hint("to list its forks: mkdir -p %s && nsbox forks --project %[1]s", path))
		return false
	}
	if !mayBeUnmounted(held.Project) {
		h.Request.notify(hint.Errorf("%q is gone, or on another file system now, and its snapshots and homes take %s", held.Project, mib(held.Size+held.Homes)))
		return true
	}
	var folders string
	for _, folder := range append([]string{held.snapshots.Dir()}, held.homes...) {
		if _, err := os.Lstat(folder); err == nil {
			folders += " " + hostpath.Quote(folder)
		}
	}
	h.Request.notify(hint.Errorf("%q is gone, or on a drive that is not mounted, so its snapshots and homes are kept", held.Project).
		Hint("to restore it, make that folder and run nsbox undo there; to drop them: chmod -R u+rwX%s && rm -r%[1]s", folders))
	return false
}

// mayBeUnmounted reports whether a missing path may be on a drive that is not mounted. Its parent is then missing too,
// or is empty as a mount point is, or is one of the folders in which drives appear.
func mayBeUnmounted(path string) bool {
	parent := filepath.Dir(path)
	siblings, _ := os.ReadDir(parent) // one that cannot be listed counts as empty
	holdsDrives := slices.Contains([]string{"/mnt", "/media"}, parent) ||
		slices.Contains([]string{"/media", "/run/media"}, filepath.Dir(parent))
	return len(siblings) == 0 || holdsDrives
}

// Free deletes the snapshots, homes and held files of a project that is gone, unless a longer search finds it.
func (h *History) Free(ctx context.Context, held *Holdings) error {
	in := held.in
	if found, err := held.thorough.Find(ctx, held.Project, state.ThoroughSearch); err != nil {
		return err
	} else if found != "" {
		h.Request.notify(hint.Errorf("%q has moved to %q, so nothing of it was deleted", held.Project, found))
		held.Gone, held.CanFree = false, false
		return nil
	}
	claim, running, err := boxes.Exclude(in.State, held.Project)
	if err == nil {
		defer claim.Close()
	}
	if err != nil || len(running) > 0 {
		return hint.Errorf("%q is in use, so nothing of it was deleted", held.Project).Hint("end the box there, then run nsbox gc again")
	}
	if _, err := os.Lstat(held.Project); !held.CanFree || !safefs.Missing(err) {
		return nil // the project has come back while the user was being asked
	}
	err = heldIn(in.Inputs, held.Project).dropHeldFiles(ctx)
	for _, folder := range held.homes {
		err = cmp.Or(err, home.Remove(folder))
	}
	if err == nil {
		err = held.snapshots.Remove(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot delete all that belongs to %q: %w", held.Project, err)
	}
	held.Dropped, held.Freed = held.Dropped+held.Kept, held.Freed+held.Size+held.Homes
	held.Kept, held.Size, held.Homes, held.Damaged, held.Removed = 0, 0, 0, nil, true
	return nil
}

func diskUse(folders []string) (size int64) {
	for _, folder := range folders {
		size += state.DiskUse(folder)
	}
	return size
}

func mib(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
