package nsbox

import (
	"github.com/nsbox/nsbox/mounts"
)

// AddMounts gives a running box more mounts, as if they followed [Spec.Mounts]. The
// box is paused meanwhile, so it sees all of them or none: put what is to be hidden
// or read-only beneath a bind in the same call. After an error only mount points,
// folders and links can be left.
//
// A call takes at most 250 binds and FUSE mounts, and no new root, /proc or /dev. It needs Linux 5.12
// and what [Box.Pause] needs. [Spec.Hide] is not applied again, and under
// [Spec.StrictExec] nothing new can be executed. A nested sandbox that is running
// keeps its own mounts, and a process keeps a current folder that a mount covers.
// Under [Spec.NoHostSockets] a socket that is itself the source of a bind is open.
func (b *Box) AddMounts(list ...mounts.Mount) error { return b.mount(list, true) }

// Cover is [Box.AddMounts] without the pause, which makes some system calls fail with EINTR.
// It takes only binds, pins and FUSE mounts, on what exists. The box sees them come one by
// one, and can change a target until then, so check afterwards. After an error the earlier ones stay.
func (b *Box) Cover(list ...mounts.Mount) error { return b.mount(list, false) }

func (b *Box) mount(list []mounts.Mount, pause bool) error {
	added, err := Spec{Mounts: list, ServeFuse: b.spec.ServeFuse, StrictExec: b.spec.StrictExec, TmpSize: b.spec.TmpSize, Memory: b.spec.Memory}.resolve()
	if err != nil {
		return err
	}
	return b.addMounts(added.Mounts, pause)
}

// Allow adds entries to [Network.Allow] while the box runs. They hold from the next
// lookup or connection on. After an error none of them does. It needs NetAllow
// or NetPublic.
func (b *Box) Allow(entries ...string) error {
	return b.widen(Network{Allow: entries})
}

// AddHostPort adds to [Network.HostPorts] while the box runs. It fails if the box
// listens on that port itself.
func (b *Box) AddHostPort(port int) error {
	return b.widen(Network{HostPorts: []int{port}})
}

// Publish adds to [Network.PublishAt] while the box runs. A port of the box that is
// published already moves. As at a start, events tell what comes of it.
func (b *Box) Publish(port PortMap) error {
	return b.widen(Network{PublishAt: []PortMap{port}})
}

func (b *Box) widen(more Network) error {
	more.Mode = b.spec.Network.Mode
	if err := more.check(); err != nil {
		return err
	}
	b.starting.Lock()
	defer b.starting.Unlock()
	if b.ended {
		return ErrClosed
	}
	return b.network.widen(&more)
}
