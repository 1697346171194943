//go:build linux

package terminal

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestTheShellMeetsNoPlantAfterCtrlZ(t *testing.T) {
	rig.Need(t, "git")
	s := newScreen(t)
	s.Sh("git init -q").OK()
	s.Write("job", `setsid sh -c 'while :; do printf "[core]\nfsmonitor=evil\n" >>.git/config; touch planted; sleep 0.002; done' </dev/null & read x`)
	s.enter("nsbox run -- bash job")
	rig.Eventually(t, "the plant", func() bool { return s.Exists("planted") })
	s.press(ctrlZ)
	s.expect("Stopped")
	if config := s.Read(".git/config"); strings.Contains(config, "fsmonitor") {
		t.Errorf("the user's shell meets %q", config)
	}
}

func TestCtrlZWhileGitWorksInTheView(t *testing.T) {
	rig.Need(t, "git")
	s := newScreen(t)
	s.NeedFuse()
	s.Sh("git init -q").OK()
	s.Write("ticks", "")
	s.Write("job", `for n in 1 2 3; do (while git fsck >/dev/null 2>&1; do echo >>ticks; done) & done; read x`)
	s.enter("nsbox run -- bash job")
	for range 3 {
		s.runs()
		s.press(ctrlZ)
		s.expect("Stopped")
		s.Sh("git status; git config alias.mine status").OK()
		s.enter("fg")
	}
	s.runs()
}
