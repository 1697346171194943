// Package control is the protocol between a box's supervisor and the user's
// other commands, on the socket that package boxes makes.
//
//	supervisor                 client
//	checks the peer            checks the peer
//	greeting, with Version ->
//	                        <- its PID namespace, as a descriptor
//	                        <- request
//	reply or error         ->  and so on, one at a time
//
// A client asks nothing before the greeting. So a stopped supervisor, once it
// continues, finds no request that the user was told had failed.
package control

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/frame"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Version changes with the operations. A client refuses a box of any other version.
const Version = 2

// The limits of one message. The size has room for the longest command line, escaped.
const (
	maxSize  = 16 << 20
	maxFiles = 4
)

// message is sent as JSON, in a message of package frame.
type message struct {
	Version int             `json:",omitempty"`
	Op      string          `json:",omitempty"`
	Body    json.RawMessage `json:",omitempty"`
	Error   Text            `json:",omitempty"`
	Fix     Text            `json:",omitempty"` // for the error
	Is      []string        `json:",omitempty"` // the names of the conditions that the error matches

	files []*os.File
}

// conditions are the errors that [errors.Is] still finds after a trip over the socket.
var conditions = map[string]error{"asking": ErrAsking, "timeout": nsbox.ErrTimeout, "exec": nsbox.ErrExec, "missing": fs.ErrNotExist}

// failure returns the message that carries an error.
func failure(err error) message {
	m := message{Error: Text(err.Error()), Fix: Text(hint.Of(err).Fix)}
	for name, condition := range conditions {
		if errors.Is(err, condition) {
			m.Is = append(m.Is, name)
		}
	}
	return m
}

// err returns the error that the message carries, or nil.
func (m message) err() error {
	if m.Error == "" {
		return nil
	}
	var matches []error
	for _, name := range m.Is {
		matches = append(matches, conditions[name])
	}
	return hint.Reword(errors.Join(matches...), string(m.Error)).Hint("%s", m.Fix)
}

// Text is a string that keeps its bytes in JSON.
type Text = words.Exact

// Convert turns strings into [Text], or back.
func Convert[To, From ~string](list []From) (converted []To) {
	for _, text := range list {
		converted = append(converted, To(text))
	}
	return converted
}

var errTooLarge = fmt.Errorf("a message to or from the box's supervisor is over %d MiB", maxSize>>20)

var errUnreadable = errors.New("a message to or from the box's supervisor cannot be read")

// send leaves the files open, and in blocking mode if they are.
func send(conn *net.UnixConn, m message) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if len(body) > maxSize {
		return errTooLarge
	}
	var fds []int
	for _, file := range m.files {
		fds = append(fds, int(file.Fd()))
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	data := frame.Of(body)
	n, _, err := conn.WriteMsgUnix(data, rights, nil)
	if err == nil && n < len(data) {
		_, err = conn.Write(data[n:])
	}
	return err
}

func receive(conn *net.UnixConn) (m message, err error) {
	var size [4]byte
	rights := make([]byte, unix.CmsgSpace(4*maxFiles))
	n, rightsSize, _, _, err := conn.ReadMsgUnix(size[:], rights)
	if err != nil {
		return m, err
	}
	var files []*os.File
	if parts, _ := unix.ParseSocketControlMessage(rights[:rightsSize]); len(parts) > 0 {
		fds, _ := unix.ParseUnixRights(&parts[0]) // each operation counts its files
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "a passed file"))
		}
	}
	if m, err = read(io.MultiReader(bytes.NewReader(size[:n]), conn)); err != nil {
		CloseAll(files)
		return message{}, err
	}
	m.files = files
	return m, nil
}

func read(from io.Reader) (m message, err error) {
	body, err := frame.Read(from, maxSize)
	if err == nil && json.Unmarshal(body, &m) != nil {
		err = errUnreadable
	}
	return m, err
}

// CloseAll closes files.
func CloseAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
