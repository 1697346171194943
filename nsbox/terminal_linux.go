package nsbox

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

func (c *initConn) openTerminal() (master, tty *os.File, err error) {
	reply, err := c.call(&wire.Message{Op: wire.OpOpenTerminal})
	if err != nil {
		return nil, nil, err
	}
	if len(reply.Files) == 0 {
		return nil, nil, &Error{Step: "receive a terminal", Err: unix.EMFILE}
	}
	return os.NewFile(uintptr(reply.Files[0]), "the box's pty"), os.NewFile(uintptr(reply.Files[1]), "the box's terminal"), nil
}
