//go:build linux

package freeze

import (
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

type thread struct{ pid, tid int }

// status is what /proc says of a thread.
type status struct {
	state          byte
	parent, tracer int
	memory         string // the sizes of its address space
}

// threads lists all but init's, those of nested PID namespaces included.
func (t *tracer) threads() (threads []thread, err error) {
	// A mount that covered /proc would pass for a box with no processes.
	if _, err := t.read("1/status"); err != nil {
		return nil, err
	}
	pids, err := t.numbers(".")
	for _, pid := range pids {
		if pid == 1 {
			continue
		}
		tids, _ := t.numbers(strconv.Itoa(pid) + "/task")
		if len(tids) == 0 {
			tids = []int{pid} // hold finds out why
		}
		for _, tid := range tids {
			threads = append(threads, thread{pid, tid})
		}
	}
	return threads, err
}

func (t *tracer) status(th thread) (s status, err error) {
	text, err := t.read(strconv.Itoa(th.pid) + "/task/" + strconv.Itoa(th.tid) + "/status")
	// The kernel escapes line ends in the thread's name, which the box chooses.
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":\t")
		switch key {
		case "State":
			s.state = value[0]
		case "PPid":
			s.parent, _ = strconv.Atoi(value)
		case "TracerPid":
			s.tracer, _ = strconv.Atoi(value)
		case "VmSize", "VmRSS":
			s.memory += value
		}
	}
	return s, err
}

// lastPID returns the number that the namespace gave out last.
func (t *tracer) lastPID() string {
	text, _ := t.read("loadavg") // without it, the lists of threads are compared alone
	return text[strings.LastIndexByte(text, ' ')+1:]
}

func (t *tracer) numbers(folder string) (numbers []int, err error) {
	dir, err := t.open(folder)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers, err
}

func (t *tracer) read(name string) (string, error) {
	file, err := t.open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	return string(data), err
}

func (t *tracer) open(name string) (*os.File, error) {
	fd, err := unix.Openat(t.proc, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}
