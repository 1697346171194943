//go:build linux

package library

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session"
)

func TestAForkIsAppliedAndDroppedAsData(t *testing.T) {
	as(t, withAgent, func(t *testing.T, _ nsbox.Spec) {
		j := newJob(t, "old", `printf new >mine; touch built`)
		write(t, j.path(".gitignore"), "built\n")
		history := session.History{Request: j.Request}
		j.Stdin, j.Options = strings.NewReader(""), []session.Option{{Name: "fork", Value: "x"}}
		var notices []hint.Message
		j.OnNotice = func(notice hint.Message) { notices = append(notices, notice) }
		rig.Check(t, session.Run(t.Context(), j.Request))
		if len(notices) == 0 {
			t.Error("the end of the session gave no notice")
		}

		// While a drop is planned the fork is locked, and a plan that is closed changes nothing.
		drop, err := history.PlanDrop(t.Context(), "x")
		rig.Check(t, err)
		if _, err := history.PlanApply(t.Context(), "x"); err == nil {
			t.Fatal("an apply could use a fork that is being dropped")
		}
		if drop.Safe() || !slices.Contains(drop.Lost, "mine") {
			t.Errorf("a drop before the apply would lose %q", drop.Lost)
		}
		drop.Close()
		is(t, drop.Apply(t.Context()), os.ErrClosed)

		plan, err := history.PlanApply(t.Context(), "x")
		rig.Check(t, err)
		if len(plan.Changes) != 1 || !slices.Equal(plan.Work.Ignored, []string{"built"}) {
			t.Fatalf("the plan has %+v, and leaves %+v", plan.Changes, plan.Work)
		}
		if hunks, err := plan.Hunks(plan.Changes[0]); err != nil || !strings.Contains(hunks, "-new") || !strings.Contains(hunks, "+old") {
			t.Errorf("the hunks are %q: %v", hunks, err)
		}
		outcome, err := plan.Apply(t.Context())
		plan.Close()
		if content, _ := os.ReadFile(j.path("mine")); err != nil || !outcome.Complete || outcome.Restored != 1 || string(content) != "new" {
			t.Errorf("the outcome is %+v, and the file holds %q: %v", outcome, content, err)
		}

		drop, err = history.PlanDrop(t.Context(), "x")
		rig.Check(t, err)
		defer drop.Close()
		if !slices.Equal(drop.Lost, []string{"built"}) {
			t.Errorf("a drop after the apply would lose %q", drop.Lost)
		}
		rig.Check(t, drop.Apply(t.Context()))
		if _, forks, err := history.Forks(t.Context()); err != nil || len(forks) > 0 {
			t.Errorf("the forks are %+v: %v", forks, err)
		}
	})
}
