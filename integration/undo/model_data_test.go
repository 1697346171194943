//go:build linux

package undo

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// TestModelOfData is [TestModel] for one long chat. The agent and the user take turns in a project that has a large
// file, hard links to outside, and a live SQLite database in each journal mode. After each undo or revert every database
// is sound, git works, and no file outside the project differs. A revert leaves all that the user did.
func TestModelOfData(t *testing.T) {
	t.Parallel()
	rig.Need(t, "sqlite3")
	var first, last uint64
	_, err := fmt.Sscanf(cmp.Or(os.Getenv(seedsVar), rig.Size("0-0", "0-3")), "%d-%d", &first, &last)
	rig.Check(t, err)
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			m := newChat(t, seed)
			m.turn()
			steps := []func(){m.turn, m.turn, m.user, m.user, m.toggleServer, m.revert, m.revert, m.undo}
			for range 12 {
				steps[m.rng.IntN(len(steps))]()
			}
			m.box.End().OK()
			for _, name := range databases {
				m.stopServer(name)
			}
			m.Nsbox("undo", "--yes", "--session", "1").OK()
			m.checkBack(0)
			m.Sh(rows("wal.db") + "; " + rows("delete.db")).Prints("ok\n0\nok\n0")
		})
	}
}

var databases = []string{"wal.db", "delete.db"}

// A chat is a running box, and what should be true of its project.
type chat struct {
	world
	rng     *rand.Rand
	box     *rig.Background
	serial  int
	starts  []string           // the plain files when the session began, and then each turn
	outside string             // the files that the project has links to
	servers map[string]*server // by database
	served  map[string][]int   // the rows that each running server has written
}

const (
	plainFiles   = `cksum big n linked .venv/lib/m.py users 2>/dev/null || true`
	usersWork    = `cat users; git log --format=%s; git diff --cached --stat`
	outsideFiles = `cd ~/cache; stat -c '%n %a' *; cksum *`
)

func newChat(t *testing.T, seed uint64) *chat {
	w := newWorld(t, numbers+`; printf '%s\n' '*.db*' big .venv >>.gitignore; touch users; mkdir -p ~/cache .venv/lib; seq 900000 >big
		echo 0 | tee ~/cache/m.py ~/cache/linked; ln ~/cache/m.py .venv/lib; ln ~/cache/linked .; git add .; git commit -qm more
		`+newDatabase("wal.db", "wal")+"; "+newDatabase("delete.db", "delete"))
	w.Write(config, `keep-sessions = 100`)
	m := &chat{world: w, rng: rand.New(rand.NewPCG(seed, 1)), servers: map[string]*server{}, served: map[string][]int{}}
	m.starts, m.outside = []string{m.see(plainFiles)}, m.see(outsideFiles)
	m.box = w.Background("--snapshot")
	m.toggleServer()
	return m
}

func (m *chat) see(script string) string {
	m.T.Helper()
	return m.Sh(script).OK().Stdout
}

// some returns a script of two of the commands.
func (m *chat) some(who string, commands ...string) (script string) {
	for range 2 {
		m.serial++
		script += strings.ReplaceAll(commands[m.rng.IntN(len(commands))], "N", fmt.Sprint(m.serial)) + "; "
	}
	m.T.Logf("%s: %s", who, script)
	return script
}

func (m *chat) turn() {
	m.starts = append(m.starts, m.see(plainFiles))
	m.box.Exec(prompt("work") + m.some("the agent", `echo N >>n`, `echo N >>linked`, `chmod 755 linked`, `echo N >>.venv/lib/m.py`,
		`rm -f big`, `echo N | dd of=big seek=3000 conv=notrunc status=none`,
		`sqlite3 wal.db 'insert into t values (N, zeroblob(9000))'`, `sqlite3 delete.db 'insert into t values (N, zeroblob(9000))'`)).OK()
	m.write()
	m.box.Exec(stop).OK()
	m.check()
}

// write has some of the servers add a row.
func (m *chat) write() {
	for _, name := range databases {
		if s := m.servers[name]; s != nil && m.rng.IntN(3) > 0 {
			m.serial++
			s.do(fmt.Sprintf("insert into t values (%d, zeroblob(5000))%s", m.serial, []string{"", "; pragma wal_checkpoint"}[m.rng.IntN(2)]))
			m.served[name] = append(m.served[name], m.serial)
		}
	}
}

func (m *chat) user() {
	m.Sh(m.some("the user", `echo N >>users`, `echo N >>users; git commit -qm uN users`, `echo N >>users; git add users`, `echo N >>~/cache/m.py`)).OK()
	m.outside = m.see(outsideFiles)
	m.write()
}

func (m *chat) toggleServer() {
	name := databases[m.rng.IntN(2)]
	if m.T.Log("the server of", name); !m.stopServer(name) {
		m.servers[name] = m.serve(name)
	}
}

func (m *chat) stopServer(name string) bool {
	s := m.servers[name]
	if s != nil && m.rng.IntN(2) == 0 {
		s.kill()
	} else if s != nil {
		s.stop()
	}
	m.servers[name], m.served[name] = nil, nil
	return s != nil
}

// takeBack runs a command that may keep a database, or meet a conflict.
func (m *chat) takeBack(args ...string) {
	r := m.Nsbox(append(args, "--yes")...)
	m.T.Log(args, r.Stdout, r.Stderr)
	switch {
	case strings.Contains(r.Stderr, "kept as it is"):
		r.Exits(1).Says(".db")
	case strings.Contains(r.Stderr, "conflict") && args[0] == "revert":
		r.Exits(125).Omits(`"users"`)
	default:
		r.OK()
	}
	m.write()
	m.check()
}

func (m *chat) revert() {
	before := m.see(usersWork)
	m.takeBack("revert", turnName(m.rng.IntN(len(m.starts))))
	if after := m.see(usersWork); after != before {
		m.T.Fatalf("the user's work was\n%s\nand is\n%s", before, after)
	}
}

func (m *chat) undo() {
	turn := m.rng.IntN(len(m.starts))
	m.takeBack("undo", "--session", turnName(turn))
	m.checkBack(turn)
}

func (m *chat) checkBack(turn int) {
	if got := m.see(plainFiles); got != m.starts[turn] {
		m.T.Fatalf("the files are\n%s\nwant\n%s", got, m.starts[turn])
	}
	m.check()
}

// check reads copies of the databases, since to open one would fold its log in.
func (m *chat) check() {
	m.T.Helper()
	m.see(`git fsck --no-dangling; git status; rm -rf ~/copy; mkdir ~/copy; cp *.db* ~/copy`)
	for _, name := range databases {
		found := strings.Fields(m.see(rows("~/copy/" + name)))
		if found[0] != "ok" || slices.ContainsFunc(m.served[name], func(row int) bool { return !slices.Contains(found, fmt.Sprint(row)) }) {
			m.T.Fatalf("%s has %q; its server wrote %v", name, found, m.served[name])
		}
	}
	if got := m.see(outsideFiles); got != m.outside {
		m.T.Fatalf("outside the project is\n%s\nwant\n%s", got, m.outside)
	}
}

// turnName is that of a turn of the first session, or for 0 that of the session.
func turnName(turn int) string { return strings.TrimSuffix(fmt.Sprint("1.", turn), ".0") }
