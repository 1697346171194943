package turns

import (
	"cmp"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nsbox/nsbox/session/internal/snapshot"
)

func TestOnlyAnAgentWithoutAHookGetsTurnsByTheClock(t *testing.T) {
	for byClock, want := range map[bool]int{true: 2, false: 0} {
		synctest.Test(t, func(t *testing.T) {
			project := t.TempDir()
			store := snapshot.New(t.TempDir(), project, snapshot.Options{})
			recorded, err := store.Begin(t.Context(), "test")
			if err != nil {
				t.Fatal(err)
			}
			end := new(Tracker).Begin(t.Context(), byClock, recorded, nil)
			written := os.WriteFile(project+"/a", nil, 0o600)
			time.Sleep(16 * time.Minute) // the first tick finds a change, and the others none
			missed := end()
			_, finished := recorded.Finish(t.Context())
			sessions, err := store.Sessions()
			if err := cmp.Or(written, missed, finished, err); err != nil {
				t.Fatal(err)
			}
			if got := len(sessions[0].Turns); got != want {
				t.Errorf("by the clock %v: %d turns, want %d", byClock, got, want)
			}
		})
	}
}

func TestRepositoryKeepsStepWithTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		state, folders := t.TempDir(), []string{t.TempDir(), t.TempDir()}
		var recorded []*snapshot.Run
		for _, folder := range folders {
			run, err := snapshot.New(state, folder, snapshot.Options{}).Begin(t.Context(), "test")
			if err != nil {
				t.Fatal(err)
			}
			recorded = append(recorded, run)
		}
		end := new(Tracker).Begin(t.Context(), true, recorded[0], recorded[1])
		for _, file := range []string{folders[0] + "/a", folders[1] + "/b", folders[0] + "/c"} {
			if err := os.WriteFile(file, nil, 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(Every + time.Second)
		}
		missed := end()
		for i, folder := range folders {
			_, finished := recorded[i].Finish(t.Context())
			sessions, err := snapshot.New(state, folder, snapshot.Options{}).Sessions()
			if err := cmp.Or(missed, finished, err); err != nil {
				t.Fatal(err)
			}
			if got := len(sessions[0].Turns); got != 3 {
				t.Errorf("folder %d has %d turns, want 3", i, got)
			}
		}
	})
}
