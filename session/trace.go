package session

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/explain"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Trace runs the command in Args, as [Run] does, and returns what it looked for that only
// the host has: paths, and hosts that were refused. It works these out once the box has
// ended, so the box learns nothing of them. The error is that of [Run].
func Trace(ctx context.Context, request Request) ([]Answer, error) {
	request.Agent, request.Args = false, append([]string{guest.Program, "trace"}, request.Args...)
	var refused []string
	onEvent := request.OnEvent
	request.OnEvent = func(e Event) {
		if e.Kind == string(event.Refused) && e.Grant != nil {
			address := e.Subject
			if e.Grant.Name == config.AllowHost.Name { // it has the port, which a refused lookup lacks
				address = e.Grant.Value
			}
			refused = append(refused, address)
		}
		if onEvent != nil {
			onEvent(e)
		}
	}
	s, err := Start(ctx, request)
	if err != nil {
		return nil, err
	}
	_, err = s.Wait()

	p := s.live.plan()
	path := filepath.Join(p.Layout.Home.Source, guest.TraceFile+p.BoxID)
	trace, unread := safefs.ReadFile(safefs.Cwd, path, guest.MaxTrace)
	if unread != nil {
		return nil, cmp.Or(err, safefs.PathError("read the trace", path, unread))
	}
	_ = os.Remove(path) // it would only take up room
	answers := []Answer{}
	for _, a := range explain.OnlyOnHost(p, strings.Split(string(trace.Data), "\x00")) {
		answers = append(answers, Answer(a))
	}
	slices.Sort(refused)
	for _, address := range slices.Compact(refused) {
		found, _ := explain.Why(p, "tcp://"+address) // a URL always has one answer
		answers = append(answers, Answer(found[0]))
	}
	return answers, err
}
