package session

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
			end := new(turns).begin(t.Context(), byClock, recorded)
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
