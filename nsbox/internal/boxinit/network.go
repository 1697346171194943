//go:build linux

package boxinit

import (
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// openSockets replies with those of the wanted sockets that the kernel can make, and
// fails only if that is none.
func (b *box) openSockets(request *wire.Message) {
	reply := wire.Message{Op: wire.OpDone, ID: request.ID}
	var failure error
	for _, s := range request.Sockets {
		fd, err := unix.Socket(s.Domain, s.Type|unix.SOCK_CLOEXEC, s.Protocol)
		if err != nil {
			failure = failed("open a socket", "", err)
			continue
		}
		reply.Sockets, reply.Files = append(reply.Sockets, s), append(reply.Files, fd)
		// The last close of a netfilter socket waits for the kernel to clean up after
		// new rules. Init keeps it open, since nobody waits for init's end.
		if s.Domain != unix.AF_NETLINK || s.Protocol != unix.NETLINK_NETFILTER {
			defer unix.Close(fd)
		}
	}
	if len(reply.Files) == 0 {
		b.reply(request, failure)
	} else if err := b.conn.Send(&reply); err != nil {
		b.reply(request, failed("pass a descriptor", "", err))
	}
}
