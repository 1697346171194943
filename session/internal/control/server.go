package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"
)

// Call is a request that the supervisor is serving.
type Call struct {
	// Context is done when the client's connection closes, however the client
	// ended, or when the session does.
	Context context.Context
	Files   []*os.File // from the client; they are closed after the handler returns
	Reply   []*os.File // for the client; they are closed once they are sent
}

// Handler serves one operation. [Op.Handle] makes it.
type Handler struct {
	name  string
	serve func(*Call, json.RawMessage) (json.RawMessage, error)
}

// Handle returns the handler that serves the operation with f.
func (o Op[Request, Reply]) Handle(f func(*Call, Request) (Reply, error)) Handler {
	return Handler{string(o), func(call *Call, body json.RawMessage) (json.RawMessage, error) {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, fmt.Errorf("bad request to %s: %w", o, err)
		}
		reply, err := f(call, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	}}
}

// Serve answers clients until the listener is closed. After that, call finish,
// which ends the connections and waits for their handlers.
func Serve(listener *net.UnixListener, handlers ...Handler) (finish func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.AcceptUnix()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // out of descriptors, for now
				time.Sleep(tick)
			default:
				// Checking here lets a flood of strangers hold only one descriptor.
				if err := checkPeer(conn); err != nil {
					_ = send(conn, failure(err)) // it need not listen
					conn.Close()
					continue
				}
				running.Go(func() { converse(ctx, conn, handlers) })
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func converse(ctx context.Context, conn *net.UnixConn, handlers []Handler) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A last reply can still go out, unless the client does not read it.
	context.AfterFunc(ctx, func() { _ = errors.Join(conn.CloseRead(), conn.SetWriteDeadline(time.Now().Add(time.Second))) })
	if send(conn, message{Version: Version}) != nil || checkProof(conn) != nil {
		return
	}
	// Reading goes on while a handler runs, to notice that the client has gone.
	requests := make(chan message)
	go func() {
		defer close(requests)
		defer cancel()
		for {
			request, err := receive(conn)
			if err != nil {
				return
			}
			requests <- request
		}
	}()
	for request := range requests {
		call := &Call{Context: ctx, Files: request.files}
		body, err := dispatch(handlers, call, request)
		CloseAll(call.Files)
		reply := message{Body: body, files: call.Reply}
		if err != nil {
			reply = failure(err)
		}
		if send(conn, reply) != nil {
			cancel()
		}
		CloseAll(call.Reply)
	}
}

func dispatch(handlers []Handler, call *Call, request message) (json.RawMessage, error) {
	for _, h := range handlers {
		if h.name == request.Op {
			return h.serve(call, request.Body)
		}
	}
	return nil, fmt.Errorf("the box's supervisor has no operation %.40q", request.Op)
}
