//go:build !linux

package nsbox

import (
	"context"
	"os"
	"syscall"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// Off Linux no init ever starts, so only launch, newNetwork and supported run.
type (
	initConn struct{}
	network  struct{}
	process  struct{}
)

func launch(NetMode) (*initConn, error)  { return nil, errUnsupported }
func newNetwork(*Spec) (*network, error) { return nil, errUnsupported }
func supported() Support                 { return Support{} }

func (*initConn) call(*wire.Message) (*wire.Message, error)      { return nil, errUnsupported }
func (*initConn) send(*wire.Message) (chan *wire.Message, error) { return nil, errUnsupported }

func (*initConn) stop()                           {}
func (*initConn) wait()                           {}
func (*network) close()                           {}
func (*network) widen(*Network) error             { return errUnsupported }
func (*Box) addMounts([]mounts.Mount, bool) error { return errUnsupported }
func (*Box) build(context.Context, int) error     { return errUnsupported }
func (*Box) usage() Usage                         { return Usage{} }
func (*process) Signal(syscall.Signal, bool)      {}

func (*initConn) openTerminal() (master, tty *os.File, err error) { return nil, nil, errUnsupported }

func (*Box) spawn(wire.Command, []*os.File, bool) (*process, error)        { return nil, errUnsupported }
func (*process) supervise(context.Context, <-chan os.Signal, func()) error { return errUnsupported }

func (*streams) standIn(*os.File, bool) (*os.File, error) { return nil, errUnsupported }
