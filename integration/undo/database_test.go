//go:build linux

package undo

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// A server is a program outside the box that has an SQLite database open.
type server struct {
	*running
	input io.WriteCloser
	asked int
}

func (w world) serve(database string) *server {
	w.T.Helper()
	s := &server{running: &running{Cmd: w.Command("sqlite3", "-bail", database), t: w.T}}
	s.Stdout, s.Stderr = s, s
	var err error
	s.input, err = s.StdinPipe()
	rig.Check(w.T, err)
	rig.Check(w.T, s.Start())
	w.T.Cleanup(s.kill)
	s.do(`pragma busy_timeout = 9000; pragma synchronous = off; select count(*) from t`)
	return s
}

// do returns when the server has run the statements.
func (s *server) do(statements string) {
	s.t.Helper()
	s.asked++
	fmt.Fprintf(s.input, "%s;\nselect 'done %d.';\n", statements, s.asked)
	s.await(fmt.Sprintf("done %d.", s.asked))
}

func (s *server) stop() {
	s.input.Close()
	rig.Check(s.t, s.Wait())
}

func newDatabase(name, mode string) string {
	return fmt.Sprintf(`sqlite3 %s 'pragma journal_mode = %s; create table t(row, pad); insert into t values (0, 0)' >/dev/null`, name, mode)
}

func rows(database string) string {
	return `sqlite3 ` + database + ` "pragma integrity_check; select group_concat(row, ' ') from t"`
}

// named returns what a plan calls a program. Without root, the rig gives each command a user
// namespace of its own, and /proc then shows none of another's files.
func named(program string) string {
	if rig.RealRoot() {
		return program
	}
	return ""
}

// A server in Docker is root's, as this test is, and SQLite holds no lock between transactions.
func TestDatabaseOfAProgramThatCannotBeSeenIsKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `echo old | tee dev.db >text`)
	w.agent(`echo new | tee dev.db >text`).OK()
	held, err := os.OpenFile(w.Path("dev.db"), os.O_RDWR, 0)
	rig.Check(t, err)
	defer held.Close()
	w.Nsbox("undo", "--yes").Exits(1).Says("keep     dev.db (in use by a program in a container")
	w.Sh("cat dev.db text").Prints("new\nold")
}

func TestDatabaseInUseIsKeptWhole(t *testing.T) {
	t.Parallel()
	rig.Need(t, "sqlite3")
	for _, mode := range []string{"wal", "delete"} {
		for _, command := range []string{"undo", "revert"} {
			t.Run(mode+" "+command, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, numbers+"; "+newDatabase("dev", mode))
				box := w.Background("--snapshot")
				box.Exec(`echo agent >n`).OK()
				s := w.serve("dev")
				s.do(`insert into t values (1, zeroblob(9000)); pragma wal_checkpoint; insert into t values (2, 0)`)
				box.End().OK()
				s.do(`insert into t values (3, 0)`)
				w.Nsbox(command, "--yes").Exits(1).Says("keep     dev (in use by "+named(`"sqlite3", process `), "end that program").
					Says(map[string]string{"undo": "again with --session 1", "revert": "same command"}[command]).Omits("name a path")
				w.Nsbox("undo", "--yes", "--session", "1", "dev").Exits(1).Says(named("sqlite3"))
				s.do(`insert into t values (4, 0)`)
				w.Sh(rows("dev") + `; git status --short n`).Prints("ok\n0 1 2 3 4")

				s.kill() // which leaves the log behind
				w.Nsbox("undo", "--yes", "--session", "1", "dev").OK()
				w.Sh(`echo dev*; ` + rows("dev")).Prints("dev\nok\n0")
			})
		}
	}
}

func TestDatabaseDoesNotGoBackInPart(t *testing.T) {
	t.Parallel()
	rig.Need(t, "sqlite3")
	const onlyInTheLog = `sqlite3 app.db '.dbconfig no_ckpt_on_close on' 'insert into t values (2, zeroblob(9000))' >/dev/null`
	w := newWorld(t, numbers+"; "+newDatabase("app.db", "wal"))
	w.agent(`echo agent >n; sqlite3 app.db 'create index i on t(pad); insert into t values (1, zeroblob(90000))'`).OK()
	w.Sh(onlyInTheLog).OK()
	w.Nsbox("revert", "--yes").Exits(1).Says("keep     app.db (a database, of which only a part")
	w.Sh(rows("app.db") + `; git status --short n`).Prints("ok\n0 1 2")
}

func TestDatabaseWithADamagedCopyIsKeptWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `echo precious >app.db; echo old | tee app.db-wal >text`)
	w.agent(`echo new | tee app.db app.db-wal >text`).OK()
	w.Sh(`cd ` + w.store() + `/packs; sed -i s/precious/junkjunk/ *`).OK()
	w.Nsbox("undo", "--yes").Exits(1).Says(`"app.db"`, "damaged")
	w.Sh(`echo $(cat app.db app.db-wal text)`).Prints("new new old")
}

func TestTornCopyIsNotPutBack(t *testing.T) {
	t.Parallel()
	rig.Need(t, "sqlite3")
	w := newWorld(t, newDatabase("live.db", "delete")+`; sqlite3 live.db 'insert into t values (1, randomblob(20000000))'; echo 1 >text`)
	s := w.serve("live.db")
	go func() {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(s.input, "update t set pad = random() where rowid = 1;\n")
		}
	}()
	w.agent(`echo 2 >text`).OK()
	s.kill()
	w.Sh(rows("live.db")).Prints("ok\n0 1")
	w.Nsbox("undo", "--yes").Exits(1).Says("keep     live.db (a database that was being written")
	w.Sh(rows("live.db") + `; cat text`).Prints("ok\n0 1\n1")
	w.Nsbox("undo", "--yes", "--session", "1", "live.db").OK().Says("revert   live.db")
}

func TestPostgresIsKeptWhileItRuns(t *testing.T) {
	t.Parallel()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		rig.Missing(t, "postgres")
	}
	w := newWorld(t, `echo 1 >text`)
	w.AddPath(filepath.Dir(found[0]))
	const launch = `pg_ctl -D pg -l ~/log -o "-h '' -k $HOME -F" start >/dev/null; `
	const halt, sql = `pg_ctl -D pg stop >/dev/null; `, `psql -h ~ -d postgres -qAtc `
	t.Cleanup(func() { w.Sh(`pg_ctl -D pg stop -m immediate`) })
	w.Sh(`initdb -N pg; ` + launch + sql + `'create table t as select 1'; ` + halt).OK()
	w.agent(`echo 2 >text`).OK()
	w.Sh(launch + sql + `'insert into t values (2); checkpoint'`).OK()
	w.Nsbox("undo", "--yes").Exits(1).Says("keep     pg (in use by " + named(`"postgres"`)).Omits("pg/")
	w.Sh(sql + `'select count(*) from t'; cat text; ` + halt).Prints("2\n1")
	w.Nsbox("undo", "--yes", "--session", "1", "pg/base").Exits(1).Says("only a part", "--session 1 pg")
	w.Nsbox("undo", "--yes", "--session", "1").OK()
	w.Sh(launch + sql + `'select count(*) from t'`).Prints("1")
}

func TestWhatAProgramHoldsIsKept(t *testing.T) {
	t.Parallel()
	rig.Need(t, "python3")
	w := newWorld(t, `mkdir store; for f in written mapped locked read free store/LOCK store/part; do echo old >$f; done`)
	w.agent(`for f in written mapped locked read free store/part; do echo new >$f; done`).OK()
	holder := &running{t: t, Cmd: w.Command("env", "python3", "-c", `import ctypes, fcntl, os, signal
held = [open("written", "a"), open("read"), open("locked"), open("store/LOCK", "a")]
fcntl.flock(held[2], fcntl.LOCK_SH)
fd = os.open("mapped", os.O_RDWR)
ctypes.CDLL(None).mmap(None, ctypes.c_size_t(4), 3, 1, fd, ctypes.c_long(0))
os.close(fd)
print("holding", flush=True)
signal.pause()`)}
	holder.Stdout, holder.Stderr = holder, holder
	rig.Check(t, holder.Start())
	t.Cleanup(holder.kill)
	holder.await("holding")
	const changed = `echo $(grep -rl new . | sort)`
	w.Nsbox("undo", "--yes").Exits(1).Says(`"python3"`, "keep     store (")
	w.Sh(changed).Prints("./locked ./mapped ./store/part ./written")
	holder.kill()
	w.Nsbox("undo", "--yes", "--session", "1").OK()
	w.Sh(changed).Prints("")
}

func TestSplitIndexStaysWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers+`; git config core.splitIndex true; git config splitIndex.maxPercentChange 0`)
	w.Sh(`git config splitIndex.maxPercentChange 100; git update-index --split-index`).OK()
	w.agent(`echo agent >new; git add new; git update-index --split-index; git commit -qm agent`, "--git", "rw").OK()
	w.Sh(`echo user >>n; git commit -qam user`).OK()
	w.Nsbox("revert", "--yes").OK()
	w.Sh(`git fsck --no-dangling; git status --short n; git log -1 --format=%s`).Prints("user")
}
