package bwrap

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// announce tells the caller the child's PID and its new namespaces.
func (s *sandbox) announce() error {
	if s.InfoFD == nil && s.StatusFD == nil {
		return nil
	}
	fields := []string{fmt.Sprintf(`"child-pid": %d`, s.child.pid)}
	for _, ns := range []struct {
		name  string
		isNew bool
	}{{"cgroup", s.Cgroup}, {"ipc", s.IPC}, {"mnt", true}, {"net", s.Net}, {"pid", s.PID}, {"uts", s.UTS}} {
		var st unix.Stat_t
		if ns.isNew && unix.Stat(fmt.Sprintf("/proc/%d/ns/%s", s.child.pid, ns.name), &st) == nil {
			fields = append(fields, fmt.Sprintf(`"%s-namespace": %d`, ns.name, st.Ino))
		}
	}
	if err := writeStatus(s.InfoFD, "{\n    "+strings.Join(fields, ",\n    ")+"\n}\n"); err != nil {
		return err
	}
	if s.InfoFD != nil {
		unix.Close(*s.InfoFD)
	}
	return writeStatus(s.StatusFD, "{ "+strings.Join(fields, ", ")+" }\n")
}

func (s *sandbox) announceExit(status int) {
	// A caller that has stopped listening still gets the exit status.
	_ = writeStatus(s.StatusFD, fmt.Sprintf("{ \"exit-code\": %d }\n", status))
}

func writeStatus(fd *int, text string) error {
	if fd == nil {
		return nil
	}
	err := error(unix.EBADF)
	if inherited(*fd) {
		err = writeAll(*fd, []byte(text))
	}
	return failed(err, "Write to info_fd")
}
