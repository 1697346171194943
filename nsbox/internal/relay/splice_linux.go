package relay

import (
	"cmp"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// io.Copy splices too, but keeps a pipe of 1 MiB for as long as a connection
// lasts. Past 64 of those, the kernel shrinks every new pipe of the user's
// (fs.pipe-user-pages-soft). So a relay has a few, and lends one only while
// there are bytes to move.
const (
	maxPipes = 8
	pipeSize = 1 << 20
)

type pipe struct{ read, write int }

// pipePool copies between connections.
type pipePool struct {
	used atomic.Bool // set at each copy, so that the publisher can tell a busy box from an idle one

	mu   sync.Mutex
	idle []*pipe
	made int
}

// take returns an empty pipe, or nil if slow readers have them all.
func (pool *pipePool) take() *pipe {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if n := len(pool.idle) - 1; n >= 0 {
		p := pool.idle[n]
		pool.idle = pool.idle[:n]
		return p
	}
	var fds [2]int
	if pool.made == maxPipes || unix.Pipe2(fds[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return nil
	}
	_, _ = unix.FcntlInt(uintptr(fds[0]), unix.F_SETPIPE_SZ, pipeSize) // any size works
	pool.made++
	return &pipe{fds[0], fds[1]}
}

// give takes a pipe back. One that still holds bytes is closed.
func (pool *pipePool) give(p *pipe, empty bool) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if empty {
		pool.idle = append(pool.idle, p)
		return
	}
	unix.Close(p.read)
	unix.Close(p.write)
	pool.made--
}

func (pool *pipePool) close() {
	for _, p := range pool.idle {
		pool.give(p, false)
	}
	pool.idle = nil
}

// copy moves bytes until src ends. A failure of dst is an outputError.
func (pool *pipePool) copy(dst, src stream) error {
	tcpDst, _ := dst.(*net.TCPConn)
	tcpSrc, _ := src.(*net.TCPConn)
	if tcpDst == nil || tcpSrc == nil {
		_, err := io.Copy(output{dst}, struct{ io.Reader }{src}) // WriteTo would wrap the error
		return err
	}
	out, _ := tcpDst.SyscallConn() // these fail only for a nil connection
	in, _ := tcpSrc.SyscallConn()
	var err error
	var buffer []byte
	for err == nil {
		var p *pipe
		var n int
		p, n, err = pool.fill(in)
		pool.used.Store(true)
		switch {
		case p != nil:
			err = drain(out, p, n)
			pool.give(p, err == nil)
		case err == nil:
			if buffer == nil {
				buffer = make([]byte, 16<<10)
			}
			if n, err = src.Read(buffer); err == nil {
				_, err = output{dst}.Write(buffer[:n])
			}
		}
	}
	return ignoreEOF(err)
}

// fill waits for bytes, and returns a pipe that holds n of them. If it returns
// neither a pipe nor an error, no pipe was free, and the caller must read the bytes itself.
func (pool *pipePool) fill(in syscall.RawConn) (p *pipe, n int, err error) {
	waitErr := in.Read(func(fd uintptr) bool {
		p = pool.take()
		if p == nil {
			err = nil
			return true
		}
		n, err = splice(int(fd), p.write, pipeSize)
		if n > 0 {
			return true
		}
		pool.give(p, true)
		p = nil
		if err == nil {
			err = io.EOF
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	return p, n, cmp.Or(waitErr, err)
}

// drain empties a pipe into a connection.
func drain(out syscall.RawConn, p *pipe, left int) (err error) {
	waitErr := out.Write(func(fd uintptr) bool {
		for err = nil; left > 0 && err == nil; {
			var n int
			n, err = splice(p.read, int(fd), left)
			left -= n
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	if err = errors.Join(waitErr, err); err != nil {
		return outputError{err}
	}
	return nil
}

func splice(from, to, limit int) (int, error) {
	for {
		n, err := unix.Splice(from, nil, to, nil, limit, unix.SPLICE_F_NONBLOCK)
		if !errors.Is(err, unix.EINTR) {
			return max(int(n), 0), err
		}
	}
}
