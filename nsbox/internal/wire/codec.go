package wire

import (
	"encoding/binary"
	"errors"

	"github.com/nsbox/nsbox/mounts"
)

// codec walks a message to write it or to read it, so that the two cannot
// disagree. JSON would mangle names that are not UTF-8, and both it and gob
// spend longer on their first message than init spends on a dozen mounts.
type codec struct {
	data    []byte
	reading bool
	bad     bool
}

var errMalformed = errors.New("malformed message")

func encode(prefix []byte, m *Message) []byte {
	c := codec{data: prefix}
	c.message(m)
	return c.data
}

func decode(data []byte) (*Message, error) {
	c, m := codec{data: data, reading: true}, new(Message)
	c.message(m)
	if c.bad || len(c.data) > 0 {
		return nil, errMalformed
	}
	return m, nil
}

func (c *codec) message(m *Message) {
	number(c, &m.Op)
	number(c, &m.ID)
	switch m.Op {
	case OpBuild:
		list(c, &m.Setup.Mounts, c.mount)
		c.text(&m.Setup.Hostname)
		c.flag(&m.Setup.Loopback)
		c.flag(&m.Setup.StrictExec)
		list(c, &m.Setup.Executable, c.text)
		c.flag(&m.Setup.NoNesting)
		number(c, &m.Setup.Pids)
		c.flag(&m.Setup.Moved)
		number(c, &m.Setup.OOMScore)
		number(c, &m.Setup.Timeout)
		number(c, &m.Setup.Grace)
		c.flag(&m.Setup.Follow)
		c.flag(&m.Setup.CloseSockets)
		list(c, &m.Setup.Sockets, c.text)
	case OpMount, OpCover, OpFuse:
		list(c, &m.Setup.Mounts, c.mount)
	case OpShutdown:
		number(c, &m.Setup.Grace)
	case OpSpawn:
		list(c, &m.Command.Args, c.text)
		list(c, &m.Command.Env, c.text)
		c.text(&m.Command.Dir)
		c.flag(&m.Command.Detach)
		c.flag(&m.Command.Terminal)
		c.flag(&m.Command.Foreground)
		c.flag(&m.Command.Last)
		c.flag(&m.Command.BlockingOutput)
	case OpSignal, OpForeground, OpStopped:
		number(c, &m.Signal.Command)
		number(c, &m.Signal.Number)
		c.flag(&m.Signal.Group)
	case OpSocket:
		c.sockets(&m.Sockets)
	case OpDone:
		c.sockets(&m.Sockets)
		c.text(&m.Failure.Step)
		c.text(&m.Failure.Path)
		number(c, &m.Failure.Errno)
	case OpExited:
		number(c, &m.Exit.Status)
		c.flag(&m.Exit.TimedOut)
	}
}

func (c *codec) mount(m *mounts.Mount) {
	number(c, &m.Kind)
	c.text(&m.Source)
	c.text(&m.Target)
	c.flag(&m.Writable)
	c.flag(&m.Optional)
	c.flag(&m.NoFollow)
	c.flag(&m.NoExec)
	c.flag(&m.Devices)
	number(c, &m.Mode)
	number(c, &m.Size)
	c.text(&m.Data)
}

func number[T ~uint8 | ~uint32 | ~uint64 | ~uintptr | ~int | ~int64](c *codec, v *T) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, uint64(*v))
		return
	}
	value, size := binary.Uvarint(c.data)
	if size <= 0 {
		c.bad = true
		return
	}
	*v, c.data = T(value), c.data[size:]
}

func (c *codec) flag(v *bool) {
	var bit uint8
	if *v {
		bit = 1
	}
	number(c, &bit)
	if c.reading {
		*v = bit != 0
	}
}

// length codes a count of things that take at least a byte each.
func (c *codec) length(n int) int {
	number(c, &n)
	if c.reading && (n < 0 || n > len(c.data)) {
		c.bad = true
		return 0
	}
	return n
}

func (c *codec) text(v *string) {
	n := c.length(len(*v))
	if c.reading {
		*v, c.data = string(c.data[:n]), c.data[n:]
	} else {
		c.data = append(c.data, *v...)
	}
}

func list[T any](c *codec, v *[]T, item func(*T)) {
	n := c.length(len(*v))
	if c.reading && n > 0 {
		*v = make([]T, n)
	}
	for i := range *v {
		item(&(*v)[i])
	}
}

func (c *codec) sockets(all *[]Socket) {
	list(c, all, func(s *Socket) {
		number(c, &s.Domain)
		number(c, &s.Type)
		number(c, &s.Protocol)
	})
}
