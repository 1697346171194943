package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/held"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/snapshot/restore"
	"github.com/nsbox/nsbox/session/internal/words"
)

// maxNamed bounds the files that one line names.
const maxNamed = 100

// holder deals with files that tools on the host run without asking, such as an agent's project settings.
// It records them at the start. At exit it holds the box's changes to them: the project gets the earlier
// version back, and the box's version waits as a request.
type holder struct {
	live *liveBox

	mu      sync.Mutex // a grant can add a folder during a suspension
	folders []heldFolder
}

type heldFolder struct {
	heldProject
	session *held.Session
	watch   *held.Watch
}

// heldFolders returns the folders whose files are held: the project if the box can write it, and the other
// repositories that it can write. Any other folder of --rw may be a cache, full of other people's settings.
func heldFolders(p *plan.Plan) (folders []string) {
	for _, path := range p.Writable {
		if p.Project.Path != "" && hostpath.Overlap(path, p.Project.Path) {
			if p.Git != nil && p.Fork == nil {
				folders = append(folders, p.Project.Path)
			}
		} else if _, err := os.Lstat(path + "/.git"); err == nil && !hostpath.Within(p.State, path) {
			folders = append(folders, path)
		}
	}
	slices.Sort(folders)
	return folders
}

func (h *holder) start(ctx context.Context) (cleanUp, error) {
	return h.end, h.begin(ctx, h.live.plan())
}

// begin records those folders of a plan that it has not recorded yet. Call it before the box can write them.
func (h *holder) begin(ctx context.Context, p *plan.Plan) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	options := held.Options{Deep: p.Snapshot}
	if p.Git != nil && p.Spec.NoNesting { // a nested sandbox could swap one
		options.Guarded = p.Git.Guarded
	}
	for _, path := range heldFolders(p) {
		if slices.ContainsFunc(h.folders, func(f heldFolder) bool { return hostpath.Within(f.Project.Path, path) }) {
			continue
		}
		in := heldIn(p.Inputs, path)
		if len(options.Guarded) > 0 {
			options.Moves = boxRecords{in.State, in.Project.Path}.movesIn
		}
		session, err := in.beginHolding(ctx, options)
		if err != nil {
			return err
		}
		h.folders = append(h.folders, heldFolder{in, session, session.Watch(h.live.initPID)})
	}
	return nil
}

// restingSince returns a time from which until now no process of the box has run.
func (h *holder) restingSince() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.folders) == 0 {
		return time.Now()
	}
	return h.folders[0].watch.RestingSince()
}

func (h *holder) end(ctx context.Context) {
	for _, f := range h.folders {
		f.watch.Stop()
	}
	for _, f := range h.folders {
		inbox := h.live.inbox.of(f.Inputs)
		var ask func([]requests.Request)
		if !h.live.stopped.Load() { // nsbox stop waits for the end, perhaps far from this terminal
			ask = func(list []requests.Request) {
				// This takes the signal that ends the question, which would otherwise end the snapshot too.
				_ = h.live.interruptibly(ctx, func(context.Context) error { return inbox.askAbout(ctx, list) })
			}
		}
		endHolding(ctx, f.session, inbox, ask)
		if inbox != h.live.inbox {
			inbox.log.SayAtExit(inbox.nameWaiting(fmt.Sprintf("held for your review in %q:", f.Project.Path), inbox.waiting()))
		}
	}
}

// holdGit holds at once what git would obey in some .git files and git directories, and the box may have written.
// It reports whether one of the paths itself had to go.
func (h *holder) holdGit(ctx context.Context, paths []string, canWait func(string) bool) (moved bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, f := range h.folders {
		var inside []string
		for _, path := range paths {
			if rest, ok := strings.CutPrefix(path, f.Project.Path+"/"); ok {
				inside = append(inside, rest)
			}
		}
		if inside == nil {
			continue
		}
		review, err := f.session.ReviewGit(ctx, inside, canWait)
		if err != nil {
			return moved, err
		}
		for _, c := range review.Changes {
			if state, _ := f.RequestStore().Add(ctx, c.Request); state != requests.Allowed { // hold says what is wrong
				hold(ctx, review, c, h.live.inbox.of(f.Inputs))
			}
		}
		review.Close()
		moved = moved || slices.ContainsFunc(review.Changes, func(c held.Change) bool { return slices.Contains(inside, c.Request.Subject) })
	}
	return moved, nil
}

func hold(ctx context.Context, review *held.Review, c held.Change, inbox *inbox) {
	inbox.add(ctx, c.Request)
	inbox.log.SayAtExit(review.Hold(c))
	inbox.log.Add(event.Event{Kind: event.Held, Subject: c.Request.Subject, Text: c.Request.Text, Request: c.Request.ID})
}

// setPaused marks the start or the end of a suspension, in which only the user can write.
func (h *holder) setPaused(paused bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, f := range h.folders {
		f.watch.SetPaused(paused)
	}
}

// heldProject is a folder in which the changes to files that start by themselves are held.
type heldProject struct{ *plan.Inputs }

// heldIn takes a folder as the project, with the config of in.
func heldIn(in *plan.Inputs, folder string) heldProject {
	if folder == in.Project.Path {
		return heldProject{in}
	}
	there := *in
	there.Project, there.Fork = plan.Project{Path: folder}, nil
	return heldProject{&there}
}

func (in heldProject) files() *held.Project {
	return &held.Project{State: in.State, Path: in.Project.Path, Git: gitFor(in.Inputs).program}
}

func (in heldProject) beginHolding(ctx context.Context, options held.Options) (*held.Session, error) {
	options.Globs, options.Getenv, options.AnyGit = ownRunsCommands(in.Inputs), in.Host.Getenv, anyGit(in.Inputs)
	session, err := in.files().Begin(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot record the files that start by themselves: %w", err)
	}
	return session, nil
}

// anyGit reports whether the box may write all of a git directory, with its settings and hooks.
func anyGit(in *plan.Inputs) bool { return config.Git.Last(in.Layers).Value == config.GitRW }

// ownRunsCommands returns what the user's own profiles add to the common list.
func ownRunsCommands(in *plan.Inputs) (globs []string) {
	for _, name := range slices.Sorted(maps.Keys(in.Config.Profiles)) {
		if agent, err := profile.Load(name, in.Config.Profiles); err == nil {
			globs = append(globs, agent.RunsCommands...)
		}
	}
	return globs
}

// endHolding holds each change that the user does not accept. If ask is not nil, it is called
// first, so that the user can answer before any file moves.
func endHolding(ctx context.Context, session *held.Session, inbox *inbox, ask func([]requests.Request)) {
	review, err := session.Review(ctx)
	var earlier func(id string) requests.State
	if err == nil && len(review.Changes) > 0 {
		earlier = inbox.answers()
		var open []requests.Request
		for _, c := range review.Changes {
			if state := earlier(c.Request.ID); state != requests.Allowed && state != requests.Denied {
				open = append(open, c.Request)
			}
		}
		if ask != nil && inbox.ask != nil && len(open) > 0 {
			review.Close() // the user may take hours, and change the files meanwhile
			ask(open)
			review, err = session.Review(ctx)
		}
	}
	if err != nil {
		session.Abandon()
		if !errors.Is(err, fs.ErrNotExist) { // the project is gone
			inbox.log.SayAtExit(hint.Errorf("cannot hold the files that start by themselves: %w", err).Hint("the next nsbox command in the project tries again"))
		}
		return
	}
	defer review.Close()
	var refused []string
	if len(review.Changes) > 0 {
		now := inbox.answers()
		for _, c := range review.Changes {
			if now(c.Request.ID) == requests.Allowed {
				review.Leave(c)
				continue
			}
			hold(ctx, review, c, inbox)
			if earlier(c.Request.ID) == requests.Denied {
				refused = append(refused, describe(c.Request))
			}
		}
	}
	if len(refused) > 0 {
		inbox.log.SayAtExit(fmt.Errorf("held again, since you said no before: %s", words.Some(refused)))
	}
	inbox.log.SayAtExit(reviewThese("", review.Named), review.End())
}

// reviewThese names the files that run commands and are not held.
func reviewThese(prefix string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return fmt.Errorf("%sreview these, which make tools on the host run commands: %s", prefix, words.First(maxNamed, words.Quoted(paths)))
}

// holdOutsideBox is endHolding for a command that has no box of its own yet, or none at all.
func (in heldProject) holdOutsideBox(ctx context.Context, session *held.Session, request Request) (err error) {
	inbox := newInbox(in.Inputs, request.asker(), request.newLog())
	endHolding(ctx, session, inbox, func(list []requests.Request) { err = inbox.askAbout(ctx, list) })
	inbox.askAtExit(ctx)
	inbox.log.Flush()
	if !errors.As(err, new(Interrupted)) {
		return nil
	}
	return err
}

// holdAfterKill holds what killed boxes left in a folder, or in one above it.
func holdAfterKill(ctx context.Context, in *plan.Inputs, folder string, request Request) error {
	for ; filepath.IsAbs(folder) && folder != "/"; folder = filepath.Dir(folder) {
		there := heldIn(in, folder)
		if session := there.files().Killed(); session != nil {
			// As at an exit, the box's commits come home first. Later they would pass for the user's.
			stores{Inputs: there.Inputs, notify: request.notify}.settleCopies(ctx, gitFor(there.Inputs).private().GitDirsIn(folder), false)
			if err := there.holdOutsideBox(ctx, session, request); err != nil {
				return err
			}
		}
	}
	return nil
}

// holding wraps a writer that brings a box's files into the project, and holds those that start by themselves.
// With IDs, it holds only those changes.
func (in heldProject) holding(request Request, write writer, only ...string) writer {
	return func(ctx context.Context) (restore.Outcome, error) {
		session, err := in.beginHolding(ctx, held.Options{Deep: true, Only: only})
		if err != nil {
			return restore.Outcome{}, err
		}
		outcome, err := write(ctx)
		_ = in.holdOutsideBox(context.WithoutCancel(ctx), session, request) // an interrupt ends only the question
		return outcome, err
	}
}

// holdingAgain wraps a writer that brings the user's own files back. A snapshot that was taken while
// another box ran has that box's files too, so what is held must stay so.
func (in heldProject) holdingAgain(request Request, write writer) writer {
	var ids []string
	all, _ := in.RequestStore().All() // nsbox allow says what is wrong with the store
	for _, r := range all {
		if r.Kind == requests.Held && r.State != requests.Allowed {
			ids = append(ids, r.ID)
		}
	}
	if ids == nil {
		return write
	}
	return in.holding(request, write, ids...)
}

// dropHeldFiles deletes what is held for a project that is gone, and the requests for it.
func (in heldProject) dropHeldFiles(ctx context.Context) error {
	store := in.RequestStore()
	all, err := store.All()
	for _, r := range all {
		if r.Kind == requests.Held {
			err = cmp.Or(err, store.Forget(ctx, r))
		}
	}
	return cmp.Or(err, home.Remove(in.files().Folder())) // a box may have closed its folders
}
