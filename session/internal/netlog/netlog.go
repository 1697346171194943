// Package netlog records what happens on a box's network. The box decides how
// much that is, so everything here is bounded.
package netlog

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
)

const (
	maxSize     = 1 << 20 // of one log
	keepLogs    = 100
	maxProblems = 50 // distinct ones of each kind that are remembered
)

var verbs = map[nsbox.NetEventKind]string{
	nsbox.NetRefused: "refused", nsbox.NetConnected: "connected", nsbox.NetFailed: "failed", nsbox.NetPublished: "published",
	nsbox.NetWithdrawn: "withdrawn", nsbox.NetPortTaken: "port-taken", nsbox.NetLimit: "limit",
}

// Log is one session's record. Its file is made at the first event.
type Log struct {
	Dir    string // holds the logs of all sessions
	Header string // the first line

	Path     string           // of the file, once there is one
	Problems []nsbox.NetEvent // each refusal, failure, limit and taken port, once
	Dropped  int              // refusals past maxProblems
	Err      error            // why the file is incomplete

	file *os.File
	size int
}

// Record notes an event, and reports whether it is a new problem.
func (l *Log) Record(e nsbox.NetEvent) bool {
	address := Address(e)
	if e.HostPort != 0 {
		address = strconv.Itoa(e.HostPort) + address
	}
	l.write(fmt.Sprintf("%s %s %s %q\n", time.Now().UTC().Format(time.RFC3339), verbs[e.Kind], address, e.Reason))
	l.Problems = slices.DeleteFunc(l.Problems, func(old nsbox.NetEvent) bool { return solves(e, old) })
	switch e.Kind {
	case nsbox.NetPublished, nsbox.NetWithdrawn, nsbox.NetConnected:
		return false
	}
	// A flood of one kind must not crowd out the others.
	held := 0
	for i, old := range l.Problems {
		if old.Kind != e.Kind {
			continue
		}
		if same(old, e) {
			l.Problems[i].Named = old.Named || e.Named
			return false
		}
		held++
	}
	if held == maxProblems {
		if e.Kind == nsbox.NetRefused {
			l.Dropped++
		}
		return false
	}
	l.Problems = append(l.Problems, e)
	return true
}

// solves reports whether e shows that an earlier problem is one no longer.
func solves(e, old nsbox.NetEvent) bool {
	allowable := old.Kind == nsbox.NetRefused && old.Rule != ""
	switch e.Kind {
	case nsbox.NetPublished, nsbox.NetPortTaken: // a client was waiting for the box's own server
		return allowable && old.Host == "localhost" && old.Port == e.Port
	case nsbox.NetConnected: // the server has come up, or the user has allowed it
		if allowable {
			return old.Host == e.Host && (old.Port == e.Port || old.Rule == allowlist.HostEntry(e.Host, e.Port))
		}
		return old.Kind == nsbox.NetFailed && old.Host == e.Host && old.Port == e.Port
	}
	return false
}

// Grant returns the option, without its dashes, and the value that would allow what
// e refused. The value is empty if none would.
func Grant(e nsbox.NetEvent) (option, value string) {
	if e.Host == "localhost" && e.Rule != "" {
		return config.HostPort.Name, strconv.Itoa(e.Port)
	}
	return config.AllowHost.Name, e.Rule
}

func same(a, b nsbox.NetEvent) bool {
	switch a.Kind {
	case nsbox.NetLimit:
		return a.Reason == b.Reason
	case nsbox.NetFailed:
		return a.Host == b.Host && a.Port == b.Port
	}
	return a == b || a.Rule != "" && a.Rule == b.Rule
}

// Address returns HOST, HOST:PORT or :PORT.
func Address(e nsbox.NetEvent) string {
	if e.Port == 0 && e.Host != "" {
		return e.Host
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(e.Port))
}

func (l *Log) write(line string) {
	if l.file == nil && l.Err == nil {
		l.Err = l.create()
	}
	if l.Err != nil || l.size > maxSize {
		return
	}
	l.size += len(line)
	if l.size > maxSize {
		line = "# the log is full, and later events are left out\n"
	}
	_, l.Err = l.file.WriteString(line)
}

func (l *Log) create() (err error) {
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return err
	}
	old, err := os.ReadDir(l.Dir) // by name, and so by age
	if err != nil {
		return err
	}
	for _, entry := range old[:max(0, len(old)+1-keepLogs)] {
		_ = os.Remove(filepath.Join(l.Dir, entry.Name())) // another session may have removed it
	}
	if l.file, err = os.CreateTemp(l.Dir, time.Now().UTC().Format("20060102-150405")+"-*.log"); err != nil {
		return err
	}
	l.Path = l.file.Name()
	l.size, err = fmt.Fprintf(l.file, "# %s\n", l.Header)
	return err
}

// Close closes the file.
func (l *Log) Close() {
	if l.file != nil {
		l.file.Close()
	}
}

// Note adds a line that is about no connection.
func (l *Log) Note(text string) {
	l.write(fmt.Sprintf("%s %q\n", time.Now().UTC().Format(time.RFC3339), text))
}
