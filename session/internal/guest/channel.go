// Package guest is the part of nsbox that runs inside a box: a small program, and the
// channel, a socket over which that program asks the supervisor.
//
// The box is hostile, and may speak on the channel by any means. So the channel
// can answer why, mark a turn, pass on news and renew a fork's remote, and nothing else.
package guest

import (
	"bytes"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/nsbox/nsbox/session/internal/frame"
)

// What every box has.
const (
	Dir     = "/.nsbox"
	Readme  = Dir + "/README.md"
	Channel = Dir + "/channel"
	BinDir  = Dir + "/bin"
	Program = BinDir + "/nsbox"

	// AgentDir has a link to the box's agent, for when that starts itself.
	AgentDir = Dir + "/agent"
)

// Op is what a request asks for.
type Op string

// The operations, with the text that each takes. The brief is the box's README for the agent.
// The news is what has happened to the box since the agent last heard, such as a refusal or a grant.
const (
	WhyPath     Op = "path" // absolute, and without links
	WhyHost     Op = "host"
	WhyProgram  Op = "program"  // its path if the box has it, or else its name
	WhyVariable Op = "variable" // its name, and "=" if it is set
	WhySSH      Op = "ssh"      // a host that ssh has no key for
	WhyToken    Op = "token"    // git has no login for GitHub
	Start       Op = "start"    // a chat begins: the reply is the brief
	Turn        Op = "prompt"   // the prompt; the reply is the news
	Chat        Op = "chat"     // the agent's ID for the chat that gets the next prompt
	News        Op = "tool"     // a tool has run: the reply is the news
	Call        Op = "call"     // a word for the tool call that begins
	Done        Op = "done"     // the words for those that have ended; without any, none runs
	Stop        Op = "stop"     // the agent has stopped
	Fetch       Op = "fetch"    // git in a fork is about to fetch from the project
)

// Request is one question. On the channel it is a message of package frame
// that holds Op, a NUL and Text. The reply is a message of text.
type Request struct {
	Op   Op
	Text string
}

// The supervisor serves one request at a time, so these bound all that a flood costs it.
const (
	maxRequest  = 4200 // a path, and the operation
	burst       = 100  // requests that are served at once
	spacing     = 50 * time.Millisecond
	peerTimeout = time.Second
)

var errRequest = errors.New("not a request")

func parseRequest(data []byte) (Request, error) {
	op, text, found := bytes.Cut(data, []byte{0})
	if !found || len(data) > maxRequest || bytes.IndexByte(text, 0) >= 0 {
		return Request{}, errRequest
	}
	switch op := Op(op); op {
	case WhyPath, WhyHost, WhyProgram, WhyVariable, WhySSH, WhyToken, Start, Turn, Chat, News, Call, Done, Stop, Fetch:
		return Request{op, string(text)}, nil
	}
	return Request{}, errRequest
}

// Serve answers requests until the listener is closed.
func Serve(listener net.Listener, answer func(Request) string) {
	var due time.Time // when the requests so far would have been served, evenly spaced
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if now := time.Now(); due.Before(now) {
			due = now
		}
		due = due.Add(spacing)
		time.Sleep(time.Until(due) - burst*spacing)
		if err == nil {
			serveOne(conn, answer)
		}
	}
}

// serveOne ignores errors on the connection, which hurt only the box. A plain
// read takes none of the descriptors that the box may attach.
func serveOne(conn net.Conn, answer func(Request) string) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	data, err := frame.Read(conn, maxRequest)
	if err != nil {
		return
	}
	request, err := parseRequest(data)
	if err != nil {
		return
	}
	reply := answer(request)
	_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	_, _ = conn.Write(frame.Of([]byte(reply)))
}

// Ask sends a request from inside a box, and returns the reply.
func Ask(op Op, text string) (string, error) {
	text = strings.ReplaceAll(text[:min(len(text), maxRequest-100)], "\x00", " ")
	conn, reply, err := call(Channel, []byte(string(op)+"\x00"+text))
	if err == nil {
		conn.Close()
	}
	return string(reply), err
}
