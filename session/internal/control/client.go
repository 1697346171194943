package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/boxes"
)

const (
	tick        = 100 * time.Millisecond // between two checks on a supervisor that has not answered
	greetWithin = 10 * time.Second
)

// Conditions to test for with [errors.Is].
var (
	ErrEnded     = errors.New("has ended")
	ErrSuspended = errors.New("is suspended, and cannot answer")
	ErrAsking    = errors.New("the box's command has ended, and a question waits in its terminal")
)

// Client is a connection to one box's supervisor. It makes one call at a time.
type Client struct {
	Box boxes.Box
	// Suspended, if set, keeps a call waiting while the supervisor is stopped. It gets
	// the error that the call would have had, and nil when the supervisor continues.
	Suspended chan<- error
	// Files came with the latest reply, and are the caller's to close.
	Files []*os.File

	conn *net.UnixConn
}

// Connect fails at once if the box's supervisor is stopped, as by Ctrl-Z.
func Connect(ctx context.Context, box boxes.Box) (*Client, error) {
	c := &Client{Box: box}
	// Asking first keeps a stopped supervisor's queue from filling up.
	err := CheckAwake(c.Box)
	if err != nil {
		return nil, err
	}
	if c.conn, err = box.Dial(); errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ECONNREFUSED) {
		return nil, c.ended()
	} else if err != nil {
		return nil, fmt.Errorf("cannot reach box %s: %w", box.ID, err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, greetWithin, hint.Errorf("box %s does not answer", box.ID).Hint("its supervisor is process %d", box.PID))
	defer cancel()
	if err := c.greet(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Client) greet(ctx context.Context) error {
	greeting, err := c.await(ctx)
	CloseAll(greeting.files)
	if err != nil {
		return err
	}
	if greeting.Version != Version {
		return c.otherVersion()
	}
	// A box that listens in a supervisor's place must not be given the proof.
	if err := checkPeer(c.conn); err != nil {
		return err
	}
	return sendProof(c.conn)
}

// Close ends the connection, and with it whatever lasts only that long.
func (c *Client) Close() { c.conn.Close() }

// Call makes a request and waits for its reply. The files stay the caller's.
// If ctx is done or the supervisor stops, the client is closed.
func (o Op[Request, Reply]) Call(ctx context.Context, c *Client, request Request, files ...*os.File) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	if err := send(c.conn, message{Op: string(o), Body: body, files: files}); errors.Is(err, unix.EPIPE) {
		return reply, c.ended()
	} else if err != nil {
		return reply, err
	}
	m, err := c.await(ctx)
	if err != nil {
		return reply, err
	}
	c.Files = m.files
	return reply, json.Unmarshal(m.Body, &reply)
}

// await returns the next message, or the error that it carries.
func (c *Client) await(ctx context.Context) (message, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(ctx, c.Close)()
	go c.watch(ctx, cancel, c.Suspended)
	m, err := receive(c.conn)
	switch {
	case err != nil && ctx.Err() != nil:
		return m, context.Cause(ctx)
	case errors.Is(err, errUnreadable): // the box still runs, so it must not count as ended
		return m, c.otherVersion()
	case err != nil:
		return m, c.ended()
	}
	return m, m.err()
}

// watch polls the state of the supervisor's process during a call, since a stopped one cannot say that it is.
func (c *Client) watch(ctx context.Context, giveUp context.CancelCauseFunc, changes chan<- error) {
	for ticks, wasAwake := time.Tick(tick), true; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		err := CheckAwake(c.Box)
		if wasAwake == (err == nil) {
			continue
		}
		wasAwake = err == nil
		if changes == nil {
			giveUp(err)
		}
		select {
		case changes <- err:
		case <-ctx.Done():
		}
	}
}

func (c *Client) ended() error { return fmt.Errorf("box %s %w", c.Box.ID, ErrEnded) }

func (c *Client) otherVersion() error {
	return hint.Errorf("box %s was started by another version of nsbox", c.Box.ID).Hint("use that version, or start the box again")
}

// CheckAwake fails with [ErrSuspended] if the box's supervisor is stopped.
func CheckAwake(box boxes.Box) error {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", box.PID)) // the socket tells if it is gone
	// The state follows the program's name, which can hold anything.
	if afterName := string(stat[strings.LastIndexByte(string(stat), ')')+1:]); strings.HasPrefix(afterName, " T") {
		return hint.Errorf("box %s %w", box.ID, ErrSuspended).Hint("continue it with fg in its terminal, or: kill -CONT %d", box.PID)
	}
	return nil
}
