package session

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// grants widens the running box for the user. For a new path it repeats those steps of the start that depend on the mounts.
type grants struct {
	live     *liveBox
	network  *network
	git      *repositories
	holder   *holder
	recorder *recorder
	watch    *watch

	notices []error // for the user who gave the grant that is under way

	queueMu sync.Mutex
	queue   event.Reader // finds what the user granted while the box was suspended
}

func newGrants(live *liveBox, network *network, git *repositories, holder *holder, recorder *recorder, watch *watch) *grants {
	return &grants{live: live, network: network, git: git, holder: holder, recorder: recorder, watch: watch, queue: live.follow(event.Queued)}
}

// give applies options whose relative paths start at dir.
func (g *grants) give(ctx context.Context, dir string, options []plan.Option, save bool) (notices []error, err error) {
	err = g.live.change(ctx, func(box *nsbox.Box) error {
		defer func() { notices, g.notices = g.notices, nil }()
		return g.apply(ctx, box, dir, options, save)
	})
	return notices, err
}

// giveQueued applies what the user granted while the supervisor was stopped.
func (g *grants) giveQueued(ctx context.Context) {
	g.queueMu.Lock()
	defer g.queueMu.Unlock()
	events, _ := g.queue.Next() // without a record, nothing could be queued
	for _, e := range events {
		if e.Grant != nil {
			_, err := g.give(ctx, "", []plan.Option{planOption(*e.Grant)}, false)
			g.live.log.Say(err)
		}
	}
}

// apply checks all of the options before it applies any.
func (g *grants) apply(ctx context.Context, box *nsbox.Box, dir string, options []plan.Option, save bool) error {
	whole, err := g.live.plan().Widen(dir, options)
	if err != nil {
		return err
	}
	// Paths come together, so that no part of a folder is writable before its --ro.
	paths := slices.DeleteFunc(slices.Clone(whole.Options), func(o plan.Option) bool { return !o.ChangesMounts() })
	if len(paths) > 0 {
		if err := g.addPaths(ctx, box, paths); err != nil {
			return err
		}
	}
	for _, option := range whole.Options {
		if option.OpensNetwork() {
			if err := g.openNetwork(ctx, box, option); err != nil {
				return err
			}
		}
	}
	if save {
		saved, err := saveGrant(ctx, whole)
		g.tell(saved)
		return err
	}
	return nil
}

func (g *grants) openNetwork(ctx context.Context, box *nsbox.Box, option plan.Option) error {
	p := g.live.plan()
	if p.Spec.Network.Mode == nsbox.NetHost {
		g.tell(fmt.Errorf("the box has the host's whole network, so it needs no %v", option))
		return nil
	}
	w, err := p.Widen("", []plan.Option{option})
	if err != nil {
		return err
	}
	switch option.Name {
	case config.AllowHost.Name:
		err = box.Allow(option.Value)
	case config.HostPort.Name:
		err = box.AddHostPort(int(config.HostPort.In(w.Grant)[0]))
	case config.Publish.Name:
		err = g.network.publish(box, nsbox.PortMap(config.Publish.In(w.Grant)[0]))
	}
	if err == nil {
		g.commit(ctx, box, w)
	}
	return err
}

func (g *grants) addPaths(ctx context.Context, box *nsbox.Box, paths []plan.Option) error {
	w, err := g.live.plan().Widen("", paths)
	if err != nil {
		return err
	}
	if canChange(g.live.plan(), w.Added.Mounts()) {
		// The box may have moved a hidden file, or be about to, to a name that the new
		// mounts would not hide. So it is paused, and the mounts are planned again.
		resume, err := box.Pause(ctx)
		if err != nil {
			return err
		}
		defer resume()
		if err := g.watch.covers.checkInPlace(); err != nil {
			return err
		}
		if w, err = g.live.plan().Widen("", paths); err != nil {
			return err
		}
	}
	if len(w.Added) > 0 {
		if err := g.mount(ctx, box, w); err != nil {
			return err
		}
	}
	g.commit(ctx, box, w)
	g.watch.search.Wake() // a new folder may have to be watched
	return nil
}

// canChange reports whether a box can already write some part of what is to be mounted.
func canChange(p *plan.Plan, list []mounts.Mount) bool {
	self := boxes.Box{Writable: p.Writable}
	return slices.ContainsFunc(list, func(m mounts.Mount) bool {
		inWritable := hostpath.WithinAny(p.Writable, m.Target) || hostpath.Within(p.Project.Path, m.Target)
		return m.Kind == mounts.KindBind && self.Writes(m.Source) || inWritable
	})
}

// mount records and guards the new folders, and only then gives them to the box.
func (g *grants) mount(ctx context.Context, box *nsbox.Box, w *plan.Widening) error {
	if err := createConfig(w.Plan.MissingConfig); err != nil {
		return err
	}
	if err := g.recorder.addParts(ctx, w); err != nil {
		return err
	}
	if err := g.holder.begin(ctx, w.Plan); err != nil {
		return err
	}
	claim, err := boxes.Register(w.Plan.State, w.Writable...)
	if err != nil {
		return err
	}
	list, err := g.git.mounts(ctx, w.Plan, w.Added)
	if err == nil {
		err = g.watch.covers.widen(box, w, list)
	}
	if err != nil {
		claim.Close()
		return err
	}
	g.live.claims = append(g.live.claims, claim)
	for _, r := range w.Plan.Masks.Requests {
		g.live.inbox.add(ctx, r)
	}
	g.tell(g.live.entry.AddWritable(w.Writable...)) // after a failure, the claim still keeps an undo out
	return nil
}

// commit makes a widening that the box now has its plan, and tells the agent and the user.
func (g *grants) commit(ctx context.Context, box *nsbox.Box, w *plan.Widening) {
	had := g.live.current.Swap(w.Plan)
	if readme := w.Plan.Brief(); readme != had.Brief() {
		_ = box.AddMounts(mounts.File(guest.Readme, readme)) // where the kernel cannot replace the file, nsbox why is still current
	}
	g.live.inbox.withdraw(ctx, func(r requests.Request) bool { return w.Plan.Grants(optionOf(r)) })
	for _, option := range w.Options {
		g.live.log.Add(event.Event{Kind: event.Granted, Text: fmt.Sprint("the user has allowed ", option), Grant: eventOption(option)})
		g.tell(fmt.Errorf("box %s now has %v", had.BoxID, option))
	}
	for _, note := range w.Notes {
		g.tell(note)
	}
}

func (g *grants) tell(notice error) {
	if notice != nil {
		g.notices = append(g.notices, notice)
	}
}
