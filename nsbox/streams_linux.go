package nsbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
)

// A descriptor gives more than its open mode says. Through /proc/self/fd a box can open
// the same file again with the caller's rights, on the host's mount, and it can chmod
// the file. So a standard stream enters as it is only if it leads to none of the
// caller's data. For any other, the command gets a stand-in.

const (
	// maxCopiedInput bounds an input file that is copied into memory, so that the
	// command can seek in it. A larger one comes through a pipe.
	maxCopiedInput = 16 << 20

	// relayPipeSize is the most that the kernel allows by default. The more room
	// a pipe has, the less a program can tell it from the file that it stands for.
	relayPipeSize = 1 << 20

	memoryDevices = 1 // the major number of /dev/null, /dev/zero and their like
)

// leadsNowhere lists the descriptors that a box may hold.
func leadsNowhere(fd int, st *unix.Stat_t) bool {
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFIFO:
		var fs unix.Statfs_t
		return unix.Fstatfs(fd, &fs) == nil && fs.Type == unix.PIPEFS_MAGIC // and not a named FIFO
	case unix.S_IFSOCK:
		// Any other kind can be connected again, on the host's network.
		domain, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
		kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
		return domain == unix.AF_UNIX && kind != unix.SOCK_DGRAM
	case unix.S_IFCHR:
		// Init gives the owner of /dev/null the box's own. A terminal that has hung up says EIO.
		isNull, isOthers := st.Rdev == unix.Mkdev(memoryDevices, 3), int(st.Uid) != unix.Geteuid()
		_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		return err == nil || err == unix.EIO || isNull || isOthers && unix.Major(st.Rdev) == memoryDevices
	}
	return false
}

// standIn returns what the command gets for a file that is one of its standard streams.
func (s *streams) standIn(file *os.File, input bool) (*os.File, error) {
	var st unix.Stat_t
	fd := int(file.Fd())
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	if leadsNowhere(fd, &st) {
		return file, nil
	}
	kind := st.Mode & unix.S_IFMT
	if kind == unix.S_IFDIR {
		return nil, hint.Errorf("a standard stream is a folder, which would lead out of the box").Hint("redirect it to a file")
	}
	// As with os/exec, the caller may close its file once the command has started.
	fd, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	own := os.NewFile(uintptr(fd), file.Name())
	if flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); !input && kind == unix.S_IFREG && st.Size == 0 && flags&unix.O_APPEND == 0 {
		return s.lendOutput(own, st.Mode), nil
	}
	// The kernel's own files have no size, and StrictExec cannot stop a file in memory from running.
	if input && kind == unix.S_IFREG && st.Size > 0 && st.Size <= maxCopiedInput && !s.strictExec {
		if copied, err := s.copyInput(own, st.Size); err == nil {
			return copied, nil
		}
	}
	r, w, err := os.Pipe()
	if err != nil {
		own.Close()
		return nil, err
	}
	switch {
	case !input:
		s.outputIsFile = s.outputIsFile || kind == unix.S_IFREG
		return s.relayOutput(own, r, w), nil
	case kind == unix.S_IFIFO:
		return s.relayFIFO(own, r, w)
	}
	return s.relayInput(own, r, w, kind == unix.S_IFREG || kind == unix.S_IFBLK), nil
}

// lendOutput passes an empty file as it is, since all that it will hold is the command's.
// Only the file's mode is at stake, and that is put back when the command ends.
func (s *streams) lendOutput(file *os.File, mode uint32) *os.File {
	s.settlers = append(s.settlers, func(context.Context) error {
		defer file.Close()
		var st unix.Stat_t
		if err := unix.Fstat(int(file.Fd()), &st); err != nil || st.Mode == mode {
			return err
		}
		return unix.Fchmod(int(file.Fd()), mode&^unix.S_IFMT)
	})
	return file
}

// copyInput returns a sealed copy of file. When the command ends, file gets the copy's
// offset, so that the next reader goes on where the command stopped.
func (s *streams) copyInput(file *os.File, size int64) (*os.File, error) {
	fd, err := unix.MemfdCreate("stdin", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	copied := os.NewFile(uintptr(fd), file.Name())
	_, copyErr := io.Copy(copied, io.NewSectionReader(file, 0, size))
	_, sealErr := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK)
	if err := cmp.Or(copyErr, sealErr, copyOffset(copied, file)); err != nil {
		copied.Close()
		return nil, err
	}
	s.settlers = append(s.settlers, func(context.Context) error {
		defer closeFiles([]*os.File{file, copied})
		return copyOffset(file, copied)
	})
	return copied, nil
}

func copyOffset(to, from *os.File) error {
	offset, err := from.Seek(0, io.SeekCurrent)
	if err == nil {
		_, err = to.Seek(offset, io.SeekStart)
	}
	return err
}

// relayInput feeds file through a pipe. If it can seek, it gets back what the command has not read.
func (s *streams) relayInput(file, r, w *os.File, canSeek bool) *os.File {
	start, _ := file.Seek(0, io.SeekCurrent)
	var written int64
	done := make(chan error, 1)
	go func() {
		var err error
		written, err = io.Copy(w, file)
		done <- err
		w.Close()
	}()
	s.settlers = append(s.settlers, func(context.Context) error {
		defer closeFiles([]*os.File{file, r})
		w.Close()
		if !canSeek && len(done) == 0 {
			return nil // its read may block for ever
		}
		err := <-done
		if canSeek {
			_, _ = file.Seek(start+max(written-unread(r), 0), io.SeekStart) // some of the kernel's files refuse
		}
		if errors.Is(err, os.ErrClosed) {
			return nil // a command need not read its input
		}
		return err
	})
	return r
}

// relayFIFO shows the command a page of a FIFO at a time, and takes from the FIFO only
// what the command has read. The rest stays for the next reader.
func (s *streams) relayFIFO(fifo, r, w *os.File) (*os.File, error) {
	from, to, page := int(fifo.Fd()), int(w.Fd()), make([]byte, os.Getpagesize())
	_, sizeErr := unix.FcntlInt(uintptr(to), unix.F_SETPIPE_SZ, len(page)) // it is now writable only when empty
	ended, end, err := os.Pipe()
	if err := cmp.Or(sizeErr, err); err != nil {
		closeFiles([]*os.File{fifo, r, w, ended, end})
		return nil, err
	}
	await := func(fd int, event int16) bool {
		fds := []unix.PollFd{{Fd: int32(fd), Events: event}, {Fd: int32(ended.Fd()), Events: unix.POLLIN}}
		for {
			if _, err := unix.Poll(fds, -1); err != unix.EINTR {
				return fds[1].Revents == 0
			}
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer w.Close()
		for running := true; running; {
			shown, err := unix.Tee(from, to, len(page), unix.SPLICE_F_NONBLOCK)
			if err == unix.EAGAIN {
				running = await(to, unix.POLLOUT) && await(from, unix.POLLIN)
				continue
			} else if shown <= 0 {
				return
			}
			running = await(to, unix.POLLOUT)
			_, _ = unix.Read(from, page[:max(0, min(shown-unread(r), unread(fifo)))]) // these bytes are there
		}
	}()
	s.settlers = append(s.settlers, func(context.Context) error {
		end.Close()
		<-done
		closeFiles([]*os.File{fifo, r, ended})
		return nil
	})
	return r, nil
}

// relayOutput copies a pipe to file. The command's end waits for what has been written by
// then, but not for a background process that still holds the pipe.
func (s *streams) relayOutput(file, r, w *os.File) *os.File {
	_, _ = unix.FcntlInt(w.Fd(), unix.F_SETPIPE_SZ, relayPipeSize) // a smaller pipe works too
	done := make(chan error, 1)
	go func() {
		defer closeFiles([]*os.File{file, r})
		_, err := io.Copy(file, r)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			done <- err
			return
		}
		_ = r.SetReadDeadline(time.Time{}) // the pipe is open
		_, err = io.CopyN(file, r, unread(r))
		done <- err
		_, _ = io.Copy(file, r) // nobody is left to hear of a failure
	}()
	s.theirs = append(s.theirs, w)
	s.settlers = append(s.settlers, func(ctx context.Context) error {
		_ = r.SetReadDeadline(time.Now()) // fails if the copy is over
		for {
			select {
			case err := <-done:
				return err
			case <-time.After(time.Second):
				if ctx.Err() != nil {
					return ctx.Err() // nobody reads the caller's FIFO or socket
				}
			}
		}
	})
	return w
}

// unread counts the bytes in a pipe.
func unread(pipe *os.File) (count int64) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // a closed pipe has none
			n, _ := unix.IoctlGetUint32(int(fd), unix.TIOCINQ)
			count = int64(n)
		})
	}
	return count
}
