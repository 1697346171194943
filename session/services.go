package session

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/journal"
	"github.com/nsbox/nsbox/session/internal/keys"
	"github.com/nsbox/nsbox/session/internal/netlog"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// maxCallers bounds the connections that a box has to one service. More wait.
const maxCallers = 32

// maxRefusals bounds the refusals in the log, so that a box cannot fill it with
// them and then use a key unrecorded.
const maxRefusals = 200

// A service answers one connection from the box. Its error goes to the box, and to the log.
type service func(ctx context.Context, box *net.UnixConn) error

// serveGrants starts the services that let the box use the user's keys.
func (r *run) serveGrants(context.Context) (cleanUp, error) {
	if !r.HasServices() && r.Editor == nil {
		return nil, nil
	}
	if r.entry == nil {
		return nil, hint.Errorf("the state folder cannot hold the sockets that your options need").Hint("set XDG_STATE_HOME to a folder on a local disk")
	}
	private, err := r.entry.MakeServices()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	uses := netlog.Log{Dir: filepath.Join(r.State, "keys"), Header: fmt.Sprintf("%s in %q", r.Profile.Name, r.Project.Path)}
	var logging sync.Mutex
	refusals := 0
	log := func(what string) {
		logging.Lock()
		defer logging.Unlock()
		if strings.HasPrefix(what, keys.Refused) {
			if refusals++; refusals > maxRefusals {
				return
			}
		}
		uses.Note(what)
	}
	// Programs in the box may swallow the reason, as git does, so the agent and the user get it too.
	var lastRefusal error
	refused := func(err error) {
		log(fmt.Sprintf("%s%.500s", keys.Refused, err))
		r.journal.Add(journal.Event{Kind: journal.Refused, Text: hint.Of(err).Cause.Error()})
		logging.Lock()
		defer logging.Unlock()
		lastRefusal = err
	}
	stop := func(context.Context) {
		cancel()
		running.Wait()
		uses.Close()
		private.Close()
		r.caller.notify(lastRefusal)
	}

	services, err := r.services(ctx, private, log)
	if err != nil {
		return stop, err
	}
	for name, serve := range services {
		listener, err := r.entry.ListenService(name)
		if err != nil {
			return stop, err
		}
		context.AfterFunc(ctx, func() { listener.Close() })
		for range maxCallers {
			running.Go(func() { answerCallers(ctx, listener, serve, refused) })
		}
	}
	return stop, nil
}

// services returns those of the plan by name. Private is a folder that no box sees.
func (r *run) services(ctx context.Context, private *os.File, log func(string)) (map[string]service, error) {
	all := map[string]service{}
	for i, host := range r.SSH {
		agent, err := host.StartAgent(ctx, int(private.Fd()), log)
		if err != nil {
			return nil, err
		}
		agentName, connectName := plan.SSHServices(i)
		all[agentName], all[connectName] = agent.Serve, host.Connect
	}
	if r.Signer != nil {
		all["sign"] = func(ctx context.Context, box *net.UnixConn) error {
			return r.Signer.Sign(ctx, box, private.Name(), log)
		}
	}
	if r.Clipboard != nil {
		all["clipboard"] = func(ctx context.Context, box *net.UnixConn) error { return r.Clipboard.Paste(ctx, box, log) }
	}
	if r.Editor != nil {
		log(fmt.Sprint("ide: the box has the token of the window at port ", r.Editor.Port))
	}
	var err error
	if r.GitHub != nil {
		all["github"], err = r.openGateway(ctx, log)
	}
	return all, err
}

func answerCallers(ctx context.Context, listener *net.UnixListener, serve service, refused func(error)) {
	for ctx.Err() == nil {
		box, err := listener.AcceptUnix()
		if err != nil {
			time.Sleep(time.Millisecond) // closed, or out of descriptors for now
			continue
		}
		keep := context.AfterFunc(ctx, func() { box.Close() })
		if err := serve(ctx, box); err != nil && ctx.Err() == nil {
			refused(err)
			_ = guest.Refuse(box, err) // the box need not listen
		}
		keep()
		box.Close()
	}
}
