package session

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/repo/view"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// views serves the guarded folders of a box. The source of each FUSE mount is its number here.
type views struct {
	live  *liveBox
	quota *view.Quota

	mu        sync.Mutex
	all       []*view.View
	worktrees []string // the git directories of those that the box has made
}

func newViews(live *liveBox) *views {
	return &views{live: live, quota: view.NewQuota(func(text string) {
		live.log.Add(event.Event{Kind: event.Limit, Text: text, Show: event.AtExit})
	})}
}

// add returns the mount that takes the place of a guarded entry. Later has the entries that follow it.
func (vs *views) add(p *plan.Plan, e layout.Entry, later layout.Tree) (mounts.Mount, error) {
	live := vs.live
	options := view.Options{
		Own: repo.OwnOf(p.State, p.Project.Path, e.Source), Target: e.Target, Quota: vs.quota,
		Plan: func() *repo.Plan { return live.plan().Git }, Writable: func(path string) bool { return isUsers(live.plan(), path) },
		AllowGitlink: vs.allowGitlink, RefMoved: vs.refMoved,
		Reflog:   func(name string) { vs.live.log.Add(event.Event{Kind: event.Reflog, Subject: name}) },
		Excludes: func(path string) (string, bool) { return live.plan().Excludes(path) },
	}
	if at := slices.IndexFunc(p.Git.Unfilled, func(sub repo.Unfilled) bool { return sub.Path == e.Source }); at >= 0 {
		// In a fork, the box has both folders at other paths than the host.
		modules, err := filepath.Rel(e.Source, p.Git.Unfilled[at].GitDir+"/modules")
		if err != nil {
			return mounts.Mount{}, err
		}
		options.Modules = filepath.Join(e.Target, modules)
	}
	for _, inner := range later {
		if inner.Target != e.Target && hostpath.Within(e.Target, inner.Target) && !inner.Writable && inner.Kind != mounts.KindPinned {
			options.Covered = append(options.Covered, inner.Target[len(e.Target)+1:])
		}
	}
	v, err := view.New(options)
	if err != nil {
		return mounts.Mount{}, err
	}
	vs.mu.Lock()
	defer vs.mu.Unlock()
	vs.all = append(vs.all, v)
	return mounts.Mount{Kind: mounts.KindFuse, Source: strconv.Itoa(len(vs.all) - 1), Target: e.Target, Writable: true}, nil
}

func (vs *views) serve(m mounts.Mount, device *os.File) {
	number, _ := strconv.Atoi(m.Source) // add wrote it
	vs.mu.Lock()
	v := vs.all[number]
	vs.mu.Unlock()
	v.Serve(device)
}

// close ends the views, and returns the git directories of the worktrees that the box has made.
func (vs *views) close() (worktrees []string) {
	vs.mu.Lock()
	all := vs.all
	vs.mu.Unlock()
	for _, v := range all {
		v.Close()
	}
	vs.mu.Lock()
	defer vs.mu.Unlock()
	return vs.worktrees
}

// refMoved records that the box moved a ref. An empty value stands for a ref that does not exist.
func (vs *views) refMoved(gitDir, name, from, to string) {
	vs.live.log.Add(repo.RefMoved(gitDir, name, from, to))
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if name == "HEAD" && from == "" && !slices.Contains(vs.worktrees, gitDir) {
		vs.worktrees = append(vs.worktrees, gitDir)
	}
}

// allowGitlink makes a request of a new gitlink, and reports whether the user has said yes to it.
func (vs *views) allowGitlink(repository, path string) bool {
	r := requests.New(requests.Request{
		Kind: requests.Gitlink, Subject: path, Value: repository,
		Text: fmt.Sprintf("the box wants to stage the repository in %q, whose settings and hooks your git would then obey", path),
	})
	if vs.live.inbox.add(context.Background(), r) {
		vs.live.log.Add(event.Event{Kind: event.Refused, Subject: path, Text: r.Text, Request: r.ID})
		return false
	}
	return vs.live.inbox.answers()(r.ID) == requests.Allowed
}
