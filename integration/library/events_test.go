//go:build linux

package library

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session"
)

func TestASessionReportsItsEventsAndItsResult(t *testing.T) {
	rig.Need(t, "getent")
	as(t, withAgent, checkEventsAndResult)
}

func checkEventsAndResult(t *testing.T, _ nsbox.Spec) {
	j := newJob(t, "app", "getent hosts one.test || exit 7")
	j.Stdin, j.Options = strings.NewReader(""), []session.Option{{Name: "net", Value: "allow"}}
	var events []string
	j.OnEvent = func(e session.Event) { events = append(events, strings.TrimSpace(e.Kind+" "+e.Subject)) }
	s, err := session.Start(t.Context(), j.Request)
	rig.Check(t, err)
	result, err := s.Wait()
	if !errors.As(err, new(*nsbox.ExitError)) || result.Status != 7 || result.Cause != "exit" || len(result.Waiting) != 1 || result.Waiting[0].Subject != "one.test" {
		t.Fatalf("got %+v, %v", result, err)
	}
	events = slices.DeleteFunc(events, func(e string) bool { return e == "notice" })
	if want := []string{"started", "requested one.test", "refused one.test", "ended"}; !slices.Equal(events, want) {
		t.Errorf("the events are %q, want %q", events, want)
	}
	if _, err := os.Stat(os.Getenv("HOME") + "/.local/state/nsbox/events/" + s.ID() + ".jsonl"); err != nil {
		t.Error(err)
	}
}
