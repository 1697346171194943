//go:build linux

package terminal

import (
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// daemon leaves the job's session, where the terminal's signals do not reach it.
const daemon = `setsid sh -c 'while :; do echo >>ticks; sleep 0.002; done' </dev/null & `

func (s *screen) ticksWithin(d time.Duration) bool {
	before := s.Read("ticks")
	time.Sleep(d)
	return s.Read("ticks") != before
}

func (s *screen) runs() {
	s.T.Helper()
	rig.Eventually(s.T, "a tick", func() bool { return s.ticksWithin(5 * time.Millisecond) })
}

func TestAStoppedJobStopsItsWholeBox(t *testing.T) {
	for name, c := range map[string]struct {
		start  string
		stop   func(*screen)
		resume string
	}{
		"Ctrl-Z":  {"", func(s *screen) { s.press(ctrlZ) }, "fg"},
		"SIGTSTP": {" &", func(s *screen) { s.enter("kill -TSTP %1") }, "bg"},
		"SIGTTIN": {" &", func(s *screen) { s.Write("go", "") }, "fg"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScreen(t)
			s.Write("ticks", "")
			s.Write("job", daemon+"until [ -e go ]; do sleep 0.01; done; read x")
			s.enter("set -b; nsbox run -- bash job" + c.start)
			s.runs()
			c.stop(s)
			s.expect("Stopped")
			if s.ticksWithin(100 * time.Millisecond) {
				t.Fatal("the daemon runs while the job is stopped")
			}
			s.enter(c.resume)
			s.runs()
		})
	}
}

func TestSIGSTOPOfTheSupervisorStopsItsBox(t *testing.T) {
	s := newScreen(t)
	s.Write("ticks", "")
	s.Write("job", daemon+"sleep 1000")
	s.enter("set -b; nsbox run -- sh job &")
	s.runs()
	s.enter("kill -STOP %1", "Stopped")
	rig.Eventually(t, "the box to stand still", func() bool { return !s.ticksWithin(500 * time.Millisecond) })
	s.enter("bg")
	s.runs()
}
