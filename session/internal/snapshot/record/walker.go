// Package record reads a project into a tree, while a box may be changing it.
package record

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Purpose says what a walk reads and stores.
//
// Only the walk that starts a session decides what is left out. The others leave out what the old tree does, and read
// all else, so that a box cannot hide a change by marking a folder as a cache or by growing a file.
type Purpose int

// The purposes.
const (
	ToCompare    Purpose = iota // find what differs from the old tree, and store nothing
	ToStart                     // take a session's first snapshot; the old tree is only a cache
	ToBackUp                    // store what differs before an undo, even where a box has taken away the permission to read
	ToCheckpoint                // store what differs at a turn, or at a session's end
)

// Options are the same for every walk of a project.
type Options struct {
	Project     *project.Project
	Risky       func() project.Risky            // the folders that are recorded even if they are marked as caches
	Tracked     func(folders []string) []string // picks the folders in which git tracks files, which are too; may be nil
	State       string                          // nsbox's own folder, which is left out
	Include     []string                        // globs for caches that the user wants recorded
	MaxFileSize int64                           // 0 for no limit but the disk
	Progress    func(Progress)                  // may be nil
}

// A Walker reads the project into a tree, once. The tree shares each unchanged node with an old tree.
type Walker struct {
	Options
	Store        *store.Writer            // takes new content, unless the purpose is ToCompare
	Recent       *tree.Node               // a later tree than the old one, as a second cache; by default the Store's
	Enters       func(folder string) bool // if set, the folders that it refuses are taken from the old tree unread
	MarkersAfter int64                    // a cache marker in a recorded folder counts only if it is newer than this

	Entries, BytesRead atomic.Int64 // how far the walk has come

	purpose     Purpose
	tracked     map[string]bool // the folders that Tracked has picked
	ctx         context.Context
	fail        context.CancelCauseFunc
	started     int64
	owner       uint32
	ctimeDevice uint64 // the device on which a folder's ctime shows whether its names have changed, or 0
	state       unix.Stat_t
	workers     chan struct{}
}

// New returns a walker for one walk.
func New(opts Options, purpose Purpose) *Walker {
	return &Walker{Options: opts, purpose: purpose, MarkersAfter: math.MaxInt64, tracked: map[string]bool{}}
}

// Walk reads the open project. The old tree may be nil.
func (w *Walker) Walk(ctx context.Context, dir int, old *tree.Node) (*tree.Node, error) {
	w.ctx, w.fail = context.WithCancelCause(ctx)
	defer w.fail(nil)
	w.started, w.owner = time.Now().UnixNano(), uint32(unix.Geteuid())
	if w.Enters == nil { // otherwise the tree may lack new folders, so no later walk may take a folder's names from it
		w.ctimeDevice = ctimeDevice(dir)
	}
	w.workers = make(chan struct{}, min(2*runtime.GOMAXPROCS(0), 12))
	if err := unix.Stat(w.State, &w.state); err != nil {
		return nil, fmt.Errorf("%q: %w", w.State, err)
	}
	if w.Store != nil {
		w.Recent = w.Store.Recent()
	}
	above := place{path: ".", depth: -1}
	if w.Recent != nil {
		above.recent = &tree.Node{Children: []*tree.Node{w.Recent}}
	}
	root := w.entry(dir, ".", old, above)
	for w.ctx.Err() == nil && root != nil && w.foundTracked(root) {
		w.Entries.Store(0)
		root = w.entry(dir, ".", old, above)
	}
	if err := context.Cause(w.ctx); err != nil {
		return nil, err
	}
	if root == nil || root.Omitted() && w.purpose != ToCompare {
		return nil, fmt.Errorf("cannot read the project %q", w.Project.Path)
	}
	return root, nil
}

// Progress is how far a walk of the project has come.
type Progress struct {
	Files int64 // names seen
	Bytes int64 // content read
	Done  bool
}

// ReportProgress calls Options.Progress from the first second on, until stop is called.
func (w *Walker) ReportProgress() (stop func()) {
	report := w.Progress
	if report == nil {
		return func() {}
	}
	stopped, quiet := make(chan struct{}), make(chan struct{})
	timer := time.AfterFunc(time.Second, func() {
		defer close(quiet)
		for {
			report(Progress{Files: w.Entries.Load(), Bytes: w.BytesRead.Load()})
			select {
			case <-time.After(200 * time.Millisecond):
			case <-stopped:
				report(Progress{w.Entries.Load(), w.BytesRead.Load(), true})
				return
			}
		}
	})
	return func() {
		if !timer.Stop() {
			close(stopped)
			<-quiet
		}
	}
}
