package nsbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
)

// Spec describes a box. The zero value of each field grants nothing and sets no
// limit. Starting a box does not change its Spec.
type Spec struct {
	// Mounts is the whole file tree, applied in order. Most lists begin with
	// [mounts.System].
	Mounts []mounts.Mount

	// ServeFuse is called, in a goroutine of its own, for each mount of [mounts.KindFuse].
	// It answers the kernel's requests until a read of the device fails with ENODEV, and
	// then closes the device. A process that waits for an answer holds up [Box.Pause], so
	// never pause the box, or touch that mount, on the way to an answer.
	ServeFuse func(m mounts.Mount, device *os.File) `json:"-"`

	// OnTmp, if set, gets a handle on the box's /tmp before any command runs. Through it the
	// files there outlast the box, until it is closed. They are as hostile as the box.
	OnTmp func(*os.File) `json:"-"`

	// Dir is the absolute path in the box where commands start. Empty means "/".
	Dir string

	// Env is the whole environment, as "NAME=value". Nothing is inherited. Of
	// two entries for one name the last counts.
	Env []string

	// Hostname is the box's host name. Empty keeps the host's.
	Hostname string

	// Network says what the box can reach.
	Network Network

	// NoNesting keeps the box from making mount namespaces, which bubblewrap and
	// most other sandboxes need. From one, a box can rename any mount point in a
	// writable folder: see [mounts.KindPinned].
	NoNesting bool

	// NoHostSockets keeps the box from connecting to the host's Unix sockets in its
	// binds, which read-only does not. With NoNesting, from Linux 7.1, that holds for
	// all of them. Otherwise those are hidden that the caller's network namespace has
	// bound when their bind is mounted.
	NoHostSockets bool

	// Sockets lists the sockets, and folders of sockets, in the box that NoHostSockets
	// leaves open. For [Box.AddMounts] to add a socket, the first must be a folder
	// that lies in no bind.
	Sockets []string

	// Hide makes paths beneath Dir unreadable. The patterns are those of
	// [mounts.Hide], and Dir must lie in a bind. Only that bind is searched.
	// Hide implies NoNesting.
	Hide []string

	// StrictExec has the kernel refuse to execute what the box can write, and
	// anything outside Executable. It needs Landlock (Linux 5.19), and implies
	// NoNesting.
	StrictExec bool

	// Executable lists the files and folders in the box that StrictExec allows,
	// interpreters and ELF loaders included. Empty means every read-only bind.
	Executable []string

	// Timeout ends the box's work: every process gets SIGTERM, and SIGKILL three
	// seconds later. Its commands then fail with [ErrTimeout].
	Timeout time.Duration

	// Pids limits the processes and threads in the box. It needs Linux 5.14, and a
	// caller that is not root.
	Pids int

	// TmpSize limits, in bytes, each writable tmpfs that has no Size of its own,
	// such as /tmp and /dev/shm.
	TmpSize int64

	// Memory limits, in bytes, all that the box holds in memory. It gets no swap, and
	// no writable tmpfs gets more than a quarter. At the limit the kernel kills a
	// process: a command's descendants before the command, and large before small.
	Memory int64

	// KillFirst makes commands the kernel's first choice if the host runs out of
	// memory, by raising their oom_score_adj. Memory implies it.
	KillFirst bool

	// CPUs limits the box's processor time: 1.5 is that of one and a half cores.
	//
	// Memory and CPUs need cgroup v2, and either systemd or a cgroup that the caller
	// may write, as the parent of its own. The box then leaves the caller's cgroup.
	// The caller stays there, and has one more child, a shell that cleans up.
	CPUs float64

	// OnOutOfMemory, if set with Memory, is called from another goroutine for each
	// process that the kernel kills for lack of memory, at the latest when the box
	// ends. It must not block, or call the box.
	OnOutOfMemory func(Victim) `json:"-"`

	// PauseWithCaller pauses the box, as [Box.Pause] does, whenever the calling
	// process is stopped. If job control stops it through a [Cmd], the box pauses
	// first. Any other stop, such as SIGSTOP, is noticed within a fifth of a second,
	// and ends a box that cannot be paused.
	PauseWithCaller bool

	// OnSuspend, if set with PauseWithCaller, is called when job control is about to
	// stop the caller: the box is paused, and the shell does not have the terminal
	// yet. If err is not nil the box could not be paused, and both go on running.
	OnSuspend func(err error) `json:"-"`

	// OnResume, if set with PauseWithCaller, is called when the caller goes on after
	// such a stop. The box stays paused until it returns.
	OnResume func() `json:"-"`
}

const (
	// gracePeriod is the time between a timeout's SIGTERM and its SIGKILL.
	gracePeriod = 3 * time.Second

	// maxMounts stays below the kernel's default fs.mount-max.
	maxMounts = 90_000
)

// resolve checks s, and returns a private copy whose Mounts and Executable say
// all that Hide, StrictExec, TmpSize and Memory ask for.
func (s Spec) resolve() (*Spec, error) {
	s.Dir = cmp.Or(s.Dir, "/")
	s.Mounts, s.Env, s.Sockets = slices.Clone(s.Mounts), slices.Clone(s.Env), slices.Clone(s.Sockets)
	if err := s.check(); err != nil {
		return nil, err
	}
	s.NoNesting = s.NoNesting || s.StrictExec || len(s.Hide) > 0
	hidden, err := s.hidden()
	if err != nil {
		return nil, err
	}
	s.Mounts = append(s.Mounts, hidden...)
	if len(s.Mounts) > maxMounts {
		return nil, hint.Errorf("the box needs %d mounts, and the limit is %d", len(s.Mounts), maxMounts).Hint("mount or hide whole folders")
	}

	var readOnly []string
	for i := range s.Mounts {
		m := &s.Mounts[i]
		writable := m.Writable || m.Kind == mounts.KindDev
		if writable && m.Size == 0 {
			m.Size = s.TmpSize
		}
		// Landlock alone would let "ld.so ./program" through.
		m.NoExec = m.NoExec || (s.StrictExec && writable)
		if s.StrictExec && m.Kind == mounts.KindBind && !writable {
			readOnly = append(readOnly, m.Target)
		}
	}
	s.fitTmpfs()
	if len(s.Executable) == 0 {
		s.Executable = readOnly
	}
	return &s, nil
}

func (s *Spec) check() error {
	switch {
	case !path.IsAbs(s.Dir):
		return fmt.Errorf("the box's folder %q is not an absolute path", s.Dir)
	case s.Timeout < 0 || s.Pids < 0 || s.TmpSize < 0:
		return errors.New("the limits Timeout, Pids and TmpSize cannot be negative")
	case len(s.Executable) > 0 && !s.StrictExec:
		return errors.New("the list Executable has no effect without StrictExec")
	case len(s.Sockets) > 0 && !s.NoHostSockets:
		return errors.New("the list Sockets has no effect without NoHostSockets")
	}
	for _, m := range s.Mounts {
		if m.Kind == mounts.KindFuse && s.ServeFuse == nil {
			return fmt.Errorf("the FUSE mount at %q needs ServeFuse", m.Target)
		}
		if m.Kind > mounts.KindFuse {
			return fmt.Errorf("the mount at %q is of a kind that a box cannot have", m.Target)
		}
		if m.Size < 0 {
			return fmt.Errorf("the mount at %q has a negative size", m.Target)
		}
	}
	return s.checkLimits()
}

// lastValues keeps the last entry for each name. Programs disagree on which of
// two counts.
func lastValues(env []string) ([]string, error) {
	seen := make(map[string]bool, len(env))
	var kept []string
	for i, variable := range slices.Backward(env) {
		name, _, ok := strings.Cut(variable, "=")
		if !ok || name == "" || strings.Contains(variable, "\x00") {
			// The entry may be a secret, so it is not quoted.
			return nil, fmt.Errorf("entry %d of the environment is not NAME=value", i)
		}
		if !seen[name] {
			seen[name] = true
			kept = append(kept, variable)
		}
	}
	slices.Reverse(kept)
	return kept, nil
}
