package nsbox

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox/internal/cgroup"
	"github.com/nsbox/nsbox/nsbox/internal/spawn"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// maxAddedBinds is what one message has room for.
const maxAddedBinds = 250

// addMounts sends init the sources with the list, since init has left the host's tree.
func (b *Box) addMounts(list []mounts.Mount, pause bool) error {
	if b.spec.limited() {
		if err := cgroup.CheckBinds(list); err != nil {
			return err
		}
	}
	var open []string
	for _, m := range list {
		if info, err := os.Stat(m.Source); m.Kind == mounts.KindBind && err == nil && !info.IsDir() {
			open = append(open, m.Target)
		}
	}
	covers, err := b.spec.socketCovers(list, append(open, b.spec.Sockets...))
	if err != nil {
		return err
	}
	list = append(list, covers...)
	request := &wire.Message{Op: wire.OpCover}
	if pause {
		request.Op = wire.OpMount
	}
	defer func() { wire.CloseAll(request.Files) }()
	for _, m := range list {
		if m.Kind == mounts.KindBind || m.Kind == mounts.KindFuse {
			if len(request.Files) == maxAddedBinds {
				return hint.Errorf("cannot add more than %d binds at once", maxAddedBinds).Hint("mount whole folders")
			}
			source := m
			if m.Kind == mounts.KindFuse {
				source = mounts.Mount{Source: mounts.FuseDevice}
			}
			tree, err := spawn.CloneTree(source.Source, source.NoFollow)
			missing := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR)
			if source.Optional && missing {
				continue
			}
			if failed, ok := errors.AsType[*spawn.Error](err); ok {
				return &Error{Step: failed.Step, Path: source.Source, Err: failed.Errno}
			}
			request.Files = append(request.Files, tree)
		}
		request.Setup.Mounts = append(request.Setup.Mounts, m)
	}
	_, err = b.init.call(request)
	return err
}

func (n *network) widen(more *Network) error {
	if !n.isolated {
		return nil // the host's ports are the box's already
	}
	config, err := more.relayConfig()
	if err != nil {
		return err
	}
	return n.relay.Widen(config)
}
