//go:build linux

// Package cgroup limits a box's memory and processor time with cgroup v2. It moves
// only the box's init, and never the caller:
//
//	PARENT/           a new scope of systemd's, or a cgroup that was handed to the caller
//	  nsbox-ID/       has the limits
//	    box/          has the processes. The box's cgroup namespace ends here
//	  keeper/         in a scope: see [keeper]
package cgroup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
)

// period is the time, in microseconds, over which the kernel measures a box's share.
const period = 100_000

// Limits are those of a box. Zero is no limit.
type Limits struct {
	Memory int64
	CPUs   float64
}

// Group is the cgroup of one box.
type Group struct {
	dir    string
	keeper *keeper
}

// New puts the process pid, which has no children yet, under the limits. Even after
// an error the caller must close the group, once that process is dead.
func New(ctx context.Context, pid int, limits Limits) (*Group, error) {
	g := new(Group)
	if err := g.enter(ctx, pid, limits); err != nil {
		return g, fmt.Errorf("cannot limit the box's %s: %w", limits.subject(), err)
	}
	return g, nil
}

func (l Limits) subject() string {
	switch {
	case l.CPUs == 0:
		return "memory"
	case l.Memory == 0:
		return "processor time"
	}
	return "memory and processor time"
}

func (g *Group) enter(ctx context.Context, pid int, limits Limits) error {
	h, err := readHost()
	if err != nil {
		return err
	}
	name := fmt.Sprintf("nsbox-%016x", rand.Uint64())
	parent, handedOver := h.handedOver()
	if handedOver {
		g.dir = parent + "/" + name
	} else if !h.systemd {
		return h.explain(errors.New("systemd does not run here, and you have no cgroup of your own"),
			"run nsbox on the host, or limit the container itself, as with: docker run --memory 4g --cpus 2")
	}
	if g.keeper, err = startKeeper(g.dir); err != nil {
		return err
	}
	if !handedOver {
		if parent, err = h.newScope(ctx, name+".scope", g.keeper.pid(), pid); err != nil {
			return err
		}
		g.dir = parent + "/" + name
		// A cgroup that holds a process cannot pass controllers on.
		if err := move(g.keeper.pid(), parent+"/keeper"); err != nil {
			return err
		}
	}
	if err := move(pid, g.dir+"/box"); err != nil {
		return err
	}
	if err := enable(parent, limits); err != nil {
		return err
	}
	return limits.apply(g.dir)
}

// move makes the cgroup dir, and moves a process there.
func move(pid int, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return write(dir+"/cgroup.procs", strconv.Itoa(pid))
}

// enable gives the children of parent the controllers that the limits need.
func enable(parent string, limits Limits) error {
	available := words(parent + "/cgroup.controllers")
	for _, c := range []struct {
		name   string
		needed bool
	}{{"memory", limits.Memory > 0}, {"cpu", limits.CPUs > 0}} {
		switch has := slices.Contains(available, c.name); {
		case c.needed && !has:
			return missingController(c.name, parent)
		case c.needed:
			if err := write(parent+"/cgroup.subtree_control", "+"+c.name); err != nil {
				return hint.Errorf("%w", err).Hint("%s", emptyHint(parent))
			}
		}
	}
	return nil
}

type setting struct{ file, value string }

func (l Limits) settings() []setting {
	// The box can make no cgroups of its own, so there are only two to remove.
	list := []setting{{"cgroup.max.depth", "1"}}
	if l.Memory > 0 {
		page := int64(os.Getpagesize())
		pages := func(bytes int64) string { return strconv.FormatInt(bytes/page*page, 10) }
		list = append(list,
			setting{"memory.max", pages(l.Memory)},
			// Just below the limit the kernel slows a process down and wakes [Group.Watch],
			// which so gets to mark new helpers before a kill. A wider margin would stall the box.
			setting{"memory.high", pages(l.Memory - min(l.Memory/32, 16<<20))},
			// A hog would otherwise live on in swap.
			setting{"memory.swap.max", "0"})
	}
	if l.CPUs > 0 {
		list = append(list, setting{"cpu.max", fmt.Sprint(int64(math.Round(l.CPUs*period)), period)})
	}
	return list
}

// apply writes each limit, and reads it back.
func (l Limits) apply(dir string) error {
	for _, s := range l.settings() {
		path := dir + "/" + s.file
		err := write(path, s.value)
		if s.file == "memory.swap.max" && errors.Is(err, fs.ErrNotExist) {
			if !hasSwap() {
				continue
			}
			return hint.Errorf("this kernel does not count swap, where the box could grow without limit").
				Hint("boot with swapaccount=1, or: sudo swapoff -a")
		}
		if err != nil {
			return err
		}
		if got := strings.Join(words(path), " "); got != s.value {
			return fmt.Errorf("%s holds %q after %q was written to it", path, got, s.value)
		}
	}
	return nil
}

// Usage returns the memory that the kernel could not easily take back, which is zero
// if it is not counted, and the processor time so far.
func (g *Group) Usage() (memory int64, cpu time.Duration) {
	if current := words(g.dir + "/memory.current"); len(current) == 1 {
		memory, _ = strconv.ParseInt(current[0], 10, 64)
		memory = max(0, memory-counter(words(g.dir+"/memory.stat"), "inactive_file"))
	}
	return memory, time.Duration(counter(words(g.dir+"/cpu.stat"), "usage_usec")) * time.Microsecond
}

// Starved reports whether the kernel has killed a process of the group for lack of
// memory. A nil group stands for the caller's own cgroup.
func (g *Group) Starved() bool {
	dir := cgroupOf("self")
	if g != nil {
		dir = g.dir
	}
	return counter(words(dir+"/memory.events"), "oom_kill") > 0
}

// Close removes the group, or leaves a scope to systemd, which does so at once.
func (g *Group) Close() {
	if g.keeper != nil {
		g.keeper.release()
	}
}
