package guest

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nsbox/nsbox/session/internal/frame"
)

func FuzzRequest(f *testing.F) {
	for _, seed := range []string{"path\x00/etc", "prompt\x00fix it", "allow\x00example.com", "path", "path\x00a\x00b"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		request, err := parseRequest(data)
		if err != nil {
			return
		}
		known := slices.Contains([]Op{WhyPath, WhyHost, WhyProgram, WhyVariable, WhySSH, WhyToken, Start, Turn, Chat, News, Call, Done, Stop, Fetch}, request.Op)
		if !known || len(data) > maxRequest || string(request.Op)+"\x00"+request.Text != string(data) {
			t.Fatalf("%q was read as %+v", data, request)
		}
	})
}

// flood is a box that asks without end, each time with an endless request or a good one.
type flood struct {
	net.Listener
	until   time.Time
	asked   int
	longest int64
}

type floodConn struct {
	net.Conn
	io.Reader
	read  int64
	flood *flood
}

func (f *flood) Accept() (net.Conn, error) {
	if time.Now().After(f.until) {
		return nil, net.ErrClosed
	}
	f.asked++
	conn := &floodConn{Reader: bytes.NewReader(frame.Of([]byte("path\x00/"))), flood: f}
	if f.asked%2 == 0 {
		conn.Reader = io.MultiReader(bytes.NewReader(frame.Of(make([]byte, maxRequest+f.asked%4))), rand.Reader)
	}
	return conn, nil
}

func (c *floodConn) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.read += int64(n)
	c.flood.longest = max(c.flood.longest, c.read)
	return n, err
}
func (c *floodConn) Write(p []byte) (int, error) { return len(p), nil }
func (c *floodConn) Close() error                { return nil }
func (c *floodConn) SetDeadline(time.Time) error { return nil }

func TestFloodIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the clock is the test's own
		box, answered := &flood{until: time.Now().Add(time.Minute)}, 0
		Serve(box, func(Request) string { answered++; return "" })
		want := burst + int(time.Minute/spacing)
		if box.asked < want-2 || box.asked > want+2 || answered != (box.asked+1)/2 || box.longest != 4+maxRequest {
			t.Errorf("took %d requests, answered %d, and read up to %d bytes of one; want about %d, half, and %d", box.asked, answered, box.longest, want, 4+maxRequest)
		}
	})
}
