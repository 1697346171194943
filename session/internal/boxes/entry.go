package boxes

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A running box has two names in the folder "boxes" of the state: its record,
// which its supervisor keeps locked, and its control socket. The record lets a
// box be listed while its supervisor cannot answer.
const (
	folder        = "boxes"
	socketSuffix  = ".sock"
	channelSuffix = ".channel"

	// A record is a row of fields that each end in a NUL: this one, the
	// supervisor's PID, the start, the profile, the project, the supervisor's
	// descriptor of the project, and the writable folders.
	recordFormat = "nsbox-box 1"
	maxRecord    = 16 << 20

	// One start in this many also removes what killed supervisors left. To do it
	// every time would make a start slower with each box that runs.
	sweepEvery = 32
)

// Box describes a running box.
type Box struct {
	ID       string
	PID      int // of its supervisor
	Started  time.Time
	Profile  string
	Project  string   // a real path, or empty; from [List], where the folder is now
	Writable []string // real paths, as given to [Register]

	// Quiet means that the box has started, and has had no port and no limit to
	// report on. Most have not, and ps is much quicker for not asking them.
	Quiet bool

	state     string
	projectFD string // in the supervisor
}

// NewID returns a random name for a box.
func NewID() string { return fmt.Sprintf("%08x", rand.Uint32()) }

// Entry is a box's place in the registry, until Close.
type Entry struct {
	Listener *net.UnixListener // the control socket

	id      string
	dir     int
	project int // lets [List] follow a rename, or is -1
	record  *os.File

	marked sync.Once // the first of MarkStarted and MarkBusy
	busy   sync.Once
}

// Enter lists a box that this process supervises, from now on.
func Enter(state string, b Box) (*Entry, error) {
	if rand.N(sweepEvery) == 0 {
		_, _ = List(state) // what is wrong with the folder shows below
	}
	path := filepath.Join(state, folder)
	dir, err := safefs.MkdirAll(path, safefs.AsFolder)
	if err != nil {
		return nil, safefs.PathError("open", path, err)
	}
	e := &Entry{id: b.ID, dir: dir, project: -1}
	if e.record, err = createLocked(dir, b.ID); err != nil {
		unix.Close(dir)
		return nil, safefs.PathError("create", filepath.Join(path, b.ID), err)
	}
	if fd, err := safefs.OpenTrusted(b.Project, safefs.AsFolder); err == nil {
		e.project = fd
	}
	// The socket comes before the content, so that a box that is listed can be reached.
	if e.Listener, err = net.ListenUnix("unix", socketAddress(dir, b.ID+socketSuffix)); err == nil {
		head := []string{recordFormat, strconv.Itoa(os.Getpid()), strconv.FormatInt(time.Now().UnixNano(), 10), b.Profile, b.Project, strconv.Itoa(e.project)}
		err = e.add(append(head, b.Writable...))
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// createLocked makes a record. Until it is locked it looks like that of a dead
// box, so [List] may remove it, and then it is made again.
func createLocked(dir int, name string) (*os.File, error) {
	for {
		fd, err := safefs.Open(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
		if err != nil {
			return nil, err
		}
		var st unix.Stat_t
		if err = errors.Join(unix.Flock(fd, unix.LOCK_EX), unix.Fstat(fd, &st)); err == nil && st.Nlink > 0 {
			return os.NewFile(uintptr(fd), name), nil
		}
		unix.Close(fd)
		if err != nil {
			return nil, err
		}
	}
}

// socketAddress goes through a descriptor, since an address has room for only
// 108 bytes and the state folder's path can be longer.
func socketAddress(dir int, name string) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: safefs.ProcPath(dir) + "/" + name}
}

// ChannelPath is the place for a socket that the box itself may use. It is removed with the entry.
func ChannelPath(state, id string) string { return filepath.Join(state, folder, id+channelSuffix) }

// ListenChannel makes the socket at [ChannelPath]. Close it before the entry.
func (e *Entry) ListenChannel() (*net.UnixListener, error) {
	return net.ListenUnix("unix", socketAddress(e.dir, e.id+channelSuffix))
}

// MarkStarted makes the box [Box.Quiet], unless it is busy already. The mark is
// that the record is read-only. Without it, ps only takes longer.
func (e *Entry) MarkStarted() { e.marked.Do(func() { _ = e.record.Chmod(0o400) }) }

// MarkBusy ends [Box.Quiet] for good.
func (e *Entry) MarkBusy() {
	e.marked.Do(func() {})
	e.busy.Do(func() { _ = e.record.Chmod(0o600) }) // it worked before, or was not needed
}

// AddWritable notes more folders that the box can write.
func (e *Entry) AddWritable(folders ...string) error { return e.add(folders) }

func (e *Entry) add(fields []string) error {
	var text strings.Builder
	for _, field := range fields {
		text.WriteString(field + "\x00")
	}
	_, err := e.record.WriteString(text.String())
	return err
}

// Close takes the box off the list.
func (e *Entry) Close() {
	if e.Listener != nil {
		e.Listener.SetUnlinkOnClose(false)
		e.Listener.Close()
	}
	remove(e.dir, e.id)
	e.record.Close()
	unix.Close(e.project)
	unix.Close(e.dir)
}

// remove takes the record last, so that [List] tries again if something stays.
func remove(dir int, id string) {
	_ = os.RemoveAll(safefs.ProcPath(dir) + "/" + id + servicesSuffix)
	for _, name := range []string{id + socketSuffix, id + channelSuffix, id} {
		_ = unix.Unlinkat(dir, name, 0)
	}
}
