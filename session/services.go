package session

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// maxCallers bounds the connections that a box has to one service. More wait.
const maxCallers = 32

// A service answers one connection from the box. Its error goes to the box, and to the log.
type service func(ctx context.Context, box *net.UnixConn) error

// serveKeys starts the services that let the box use the user's keys.
func serveKeys(live *liveBox, spec *nsbox.Spec) step {
	return func(context.Context) (cleanUp, error) {
		p, log := live.plan(), live.log
		if !p.HasServices() && p.Editor == nil {
			return nil, nil
		}
		if live.entry == nil {
			return nil, hint.Errorf("the state folder cannot hold the sockets that your options need").Hint("set XDG_STATE_HOME to a folder on a local disk")
		}
		private, err := live.entry.MakeServices()
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		// Programs in the box may swallow the reason, as git does, so the agent and the user get it too.
		var lastRefusal atomic.Pointer[hint.Message]
		refused := func(err error) {
			lastRefusal.Store(new(hint.Of(err)))
			log.Add(event.Event{Kind: event.Refused, Text: err.Error(), Hint: hint.Of(err).Fix})
		}
		stop := func(context.Context) {
			cancel()
			running.Wait()
			private.Close()
			if last := lastRefusal.Load(); last != nil {
				log.SayAtExit(last)
			}
		}
		used := func(what string) { log.Add(event.Event{Kind: event.KeyUsed, Text: what}) }
		all, err := services(ctx, p, spec, private, used, refused)
		if err != nil {
			return stop, err
		}
		for name, serve := range all {
			listener, err := live.entry.ListenService(name)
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
}

// services returns the plan's services by name. They keep their files in private, a folder that no box sees.
func services(ctx context.Context, p *plan.Plan, spec *nsbox.Spec, private *os.File, log func(string), refused func(error)) (map[string]service, error) {
	all := map[string]service{}
	for i, host := range p.SSH {
		server, err := host.Server(private.Name(), log, refused)
		if err != nil {
			return nil, err
		}
		all[plan.SSHService(i)] = server.Serve
	}
	if p.Signer != nil {
		all["sign"] = func(ctx context.Context, box *net.UnixConn) error {
			return p.Signer.Sign(ctx, box, private.Name(), log)
		}
	}
	if p.Clipboard != nil {
		all["clipboard"] = func(ctx context.Context, box *net.UnixConn) error { return p.Clipboard.Paste(ctx, box, log) }
	}
	if p.Editor != nil {
		log(fmt.Sprint("ide: the box has the token of the window at port ", p.Editor.Port))
	}
	var err error
	if p.GitHub != nil {
		all["github"], err = openGateway(ctx, p.GitHub, spec)
		log("github: the box can use your token; its connections are recorded")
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
