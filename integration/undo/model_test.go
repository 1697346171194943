//go:build linux

package undo

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// seedsVar holds the seeds to run, as FIRST-LAST.
const seedsVar = "NSBOX_TEST_SEEDS"

// TestModel mixes boxes, the user, git's housekeeping and undos at random, in a repository with three checkouts.
// After each step git finds the repository sound, nothing that a box planted runs, and no recorded version is lost.
func TestModel(t *testing.T) {
	t.Parallel()
	var first, last uint64
	_, err := fmt.Sscanf(cmp.Or(os.Getenv(seedsVar), rig.Size("0-2", "0-8")), "%d-%d", &first, &last)
	rig.Check(t, err)
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, seed)
			steps := []func(){m.session, m.session, m.session, m.user, m.user, m.secondBox, m.collect, m.upset, m.undo, m.undo, m.pasteHint, m.pasteHint}
			m.session()
			for range 10 {
				m.check()
				pick(m, steps)()
			}
			m.endSecondBox()
			m.check()
			for _, v := range m.versions {
				m.checkKept(v)
			}
		})
	}
}

// A model is a world, and what should be true of it.
type model struct {
	world
	rng       *rand.Rand
	checkouts []string
	serial    int       // makes each content and name unique
	now       []sight   // of each checkout, as of the last check
	versions  []version // at each snapshot, and before each undo
	hints     []hinted
	second    func() // ends the box that is running, if there is one
}

type hinted struct {
	version
	output string
	serial int // the model's, when the session ended
}

func pick[T any](m *model, from []T) T { return from[m.rng.IntN(len(from))] }

func newModel(t *testing.T, seed uint64) *model {
	m := &model{world: newWorld(t, ``), rng: rand.New(rand.NewPCG(seed, 0))}
	m.UseGit(rig.Gits[seed%uint64(len(rig.Gits))])
	m.Write(config, `keep-sessions = 100`)
	m.checkouts = []string{m.Project, m.Path("../side"), m.Path(".trees/inner")}
	m.Sh(`git init -q --template=; mkdir d; echo a0 >a; echo b0 >d/b; echo .trees >.gitignore; git add .; git commit -qm first
		git worktree add -q ../side; git worktree add -q .trees/inner`).OK()
	m.check()
	t.Cleanup(m.endSecondBox)
	return m
}

// enter picks the checkout that the next commands run in.
func (m *model) enter(at int, doing string) int {
	m.Dir = m.checkouts[at]
	m.T.Logf("in %s: %s", m.Dir, doing)
	return at
}

var (
	edits = []string{`echo vN >a`, `mkdir -p d; echo vN >d/b`, `echo vN >fN`, `rm -rf d`, `rm -f a f*`}
	gits  = []string{
		`echo vN >a; git add -A; git commit -qm cN`, `echo vN >fN; git add -A; git commit -qm cN`, `git commit -qa --amend -m cN`,
		`echo vN >a; git add a`, `echo vN >a; git stash -qm sN`, `git checkout -qb bN`, `git branch -m bN`, `git reset -q --hard HEAD~`,
		`git commit -qm cN --allow-empty; git tag -am tN tN`, `git pack-refs --all`, `git gc -q`,
	}
)

// work returns a script of edits and git commands. Any of them may fail.
func (m *model) work() string {
	script := "set +e"
	for range 1 + m.rng.IntN(3) {
		m.serial++
		script += "; " + strings.ReplaceAll(pick(m, pick(m, [][]string{edits, gits, gits})), "N", fmt.Sprint(m.serial))
	}
	m.T.Log("  ", script)
	return script + "; true"
}

// plant makes the host's git run a command, unless it stays in the box.
func (m *model) plant() string {
	return fmt.Sprintf(`git config core.fsmonitor 'touch %s; false'`, m.Path("~/ran"))
}

func (m *model) user() {
	m.enter(m.rng.IntN(3), "the user")
	m.Sh(m.work()).OK()
}

func (m *model) collect() {
	m.enter(0, "gc")
	m.serial++
	m.Sh(pick(m, []string{`git gc -q`, `git gc -q --prune=now`, `git reflog expire --expire-unreachable=now HEAD; git gc -q --prune=now`, `nsbox gc`})).OK()
}

func (m *model) session() {
	at := m.enter(m.rng.IntN(3), "a session")
	script := m.work()
	if m.rng.IntN(3) == 0 {
		script += "; " + m.plant()
	}
	output := m.agent(script).OK().Stderr
	m.hints = append(m.hints, hinted{m.record(at), output, m.serial})
}

// launch starts a box that works and waits. It runs the rest once it has read a line.
func (m *model) launch(at int, rest string) (box *running, v version, proceed func()) {
	box = &running{Cmd: m.Command(rig.Binary, "claude", "-p", m.work()+"; echo ready; read; "+rest), t: m.T}
	box.Stdout, box.Stderr = box, box
	input, err := box.StdinPipe()
	rig.Check(m.T, err)
	rig.Check(m.T, box.Start())
	box.await("ready")
	return box, m.record(at), func() { input.Close() }
}

func (m *model) secondBox() {
	m.endSecondBox()
	m.check()
	box, v, proceed := m.launch(m.enter(m.rng.IntN(3), "a box that stays"), "true")
	m.second = func() {
		proceed()
		rig.Check(m.T, box.Wait())
		m.hints = append(m.hints, hinted{v, box.output(), -1})
	}
}

func (m *model) endSecondBox() {
	if end := m.second; end != nil {
		m.second = nil
		end()
	}
}

// upset does to a session what its supervisor does not expect.
func (m *model) upset() {
	switch m.rng.IntN(3) {
	case 0:
		box, _, _ := m.launch(m.enter(m.rng.IntN(3), "a session that is killed"), "true")
		box.kill()
	case 1:
		m.endSecondBox()
		box, _, proceed := m.launch(m.enter(0, "a session whose parent is renamed"), m.plant())
		rig.Check(m.T, os.Rename(m.Path("~/work"), m.Path("~/moved")))
		proceed()
		_ = box.Wait() // its own status is of no account
		rig.Check(m.T, os.Rename(m.Path("~/moved"), m.Path("~/work")))
	default:
		m.suspend(m.enter(m.rng.IntN(3), "a session that is suspended"))
	}
}

// suspend presses Ctrl-Z, while a child that the terminal does not stop is about to plant.
func (m *model) suspend(at int) {
	m.endSecondBox()
	child := fmt.Sprintf(`setsid bash -c "echo armed; until test -e go; do sleep .01; done; rm go; %s" & wait`, m.plant())
	script := m.work() + "; " + child
	shell := &running{Cmd: m.Command("bash", "-mc", `nsbox claude -p "$0"; echo suspended; read; fg`, script), t: m.T}
	keyboard := m.onTerminal(shell)
	shell.await("armed")
	m.record(at)
	press(m.T, keyboard, "\x1a")
	shell.await("suspended\r")
	m.Write(m.Dir+"/go", "")
	m.check()
	m.check() // the first gave the child time
	// Enter goes on with the box, and then says no to its setting, unless an earlier box has made the same.
	ended := make(chan error, 1)
	go func() { ended <- shell.Wait() }()
	rig.Eventually(m.T, "the end of the session", func() bool {
		_, _ = keyboard.WriteString("\n") // it fails once the shell is gone
		return len(ended) > 0
	})
	rig.Check(m.T, <-ended)
}

// undo goes back to some version, and may be killed on the way.
func (m *model) undo() {
	m.endSecondBox()
	m.check()
	v := pick(m, m.versions)
	m.enter(v.at, fmt.Sprint("undo to ", v.id))
	args := []string{"undo", "--yes", "--session", fmt.Sprint(v.id)}
	m.undoing(v.at, func() string {
		if m.rng.IntN(4) > 0 {
			return m.Nsbox(args...).OK().Stderr
		}
		begun := len(m.sessions())
		first := m.start(args...)
		rig.Eventually(m.T, "the undo to begin", func() bool { return len(m.sessions()) > begun || first.output() != "" })
		rig.Check(m.T, first.Process.Signal(syscall.SIGKILL))
		first.kill()
		m.Nsbox(args...).OK()
		return ""
	})
	m.checkBack(v, v.at == 0)
}

// pasteHint takes back some session by its hints, whatever runs.
func (m *model) pasteHint() {
	h := m.hints[len(m.hints)-1]
	if m.rng.IntN(2) == 0 {
		h = pick(m, m.hints)
	}
	if !exitHint.MatchString(h.output) {
		return
	}
	m.enter(h.at, "paste "+h.output)
	nothingSince := h.serial == m.serial
	m.undoing(h.at, func() string { m.paste(h.output); return "" })
	if nothingSince {
		m.checkBack(h.version, true)
	}
}
