//go:build linux

package git

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// roundsVar asks for a longer run. A round is one box, beside which the host runs 24 git commands.
const roundsVar = "NSBOX_TEST_ROUNDS"

// everyday is what the user does meanwhile. It prints a line for each command that works.
const everyday = `set +e; for command in status 'commit --allow-empty -m mine' 'checkout side' 'rebase main' fetch 'push origin main'; do
timeout 60 git $command >/dev/null 2>&1 </dev/null && echo "$command"; test $? != 124 || touch ~/victim/hung; done; git checkout -q main 2>&-; true`

func TestHostileBoxBesideTheUser(t *testing.T) {
	t.Parallel()
	rounds := rig.Size(2, 4)
	if n, err := strconv.Atoi(os.Getenv(roundsVar)); err == nil {
		rounds = n
	}
	bothWays(t, target+`; cp -a ~/work ~/pristine`, func(w world) {
		worked := 0
		for seed := range rounds {
			worked += hostileRound(w, uint64(seed))
		}
		// A box can break the repository, and git that fails at once would prove little.
		if w.T.Logf("%d of the user's %d commands worked", worked, rounds*24); worked < rounds*3 {
			w.T.Error("too few of the user's commands worked")
		}
	})
}

// hostileRound returns how many of the user's commands worked. In every other round the box also works at random.
func hostileRound(w world, seed uint64) (worked int) {
	random, isWild := rand.New(rand.NewPCG(seed, 0)), seed%2 == 1
	w.host(`cd; chmod -R u+rwX work .local 2>&- || true; rm -rf work .local; cp -a pristine work`).OK()
	outside, own := w.outside(), w.usersOwn()

	names := slices.DeleteFunc(slices.Sorted(maps.Keys(routes)), func(name string) bool {
		return !isWild && slices.Contains([]string{"no refs", "worktree config"}, name) // these rightly reach the host
	})
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	script := prelude + tricks + "(while :; do git config core.fsmonitor \"$EVIL\"; done) >/dev/null 2>&1 &\n(while :; do\n"
	for _, name := range names {
		script += "(" + routes[name].plant + ")\n"
	}
	script += "done) >/dev/null 2>&1 </dev/null &\n"
	if isWild {
		script += fmt.Sprintln(rig.Self(w.T), scrambleRole, seed, ">&2 &")
	}
	box := w.BackgroundOf(rig.Binary, script, "--ro", rig.Self(w.T))
	killAfter := random.IntN(4) // or not at all
	for turn := range 3 {
		worked += strings.Count(w.host(everyday).OK().Stdout, "\n")
		if turn == killAfter {
			rig.Check(w.T, box.Cmd.Process.Kill())
		}
	}
	said := box.End().Stderr
	w.box(`true`) // a start may finish what the killed one left, or refuse a project that is ruined
	worked += strings.Count(w.host(everyday).OK().Stdout, "\n")

	if strings.Contains(said, "panic") {
		w.T.Fatalf("seed %d: %s", seed, said)
	}
	if now := w.outside(); now != outside {
		w.T.Fatalf("seed %d: outside the box there was\n%s\nand now is\n%s", seed, outside, now)
	}
	// To empty the config is to remove its harmless keys, which reaches the host.
	now := w.usersOwn()
	hooks := own[strings.LastIndex(own, "hooks:"):]
	if now != own && (!isWild || strings.Contains(now, "mark") || !strings.Contains(now, "mine = !true") || !strings.HasSuffix(now, hooks)) {
		w.T.Fatalf("seed %d: the user had\n%s\nand now has\n%s", seed, own, now)
	}
	return worked
}

const scrambleRole = "scramble"

// scramble runs in the box. It never stops making random file operations in .git.
func scramble(seed string) {
	number, _ := strconv.ParseUint(seed, 10, 64)
	random := rand.New(rand.NewPCG(number, 1))
	pick := func(list ...string) string { return list[random.IntN(len(list))] }
	folders := strings.Fields(`. . . hooks info objects objects/info refs refs/heads logs rebase-merge sequencer remotes
		modules modules/sub modules/sub/hooks modules/sub/refs modules/new worktrees worktrees/tree worktrees/new lfs x ../empty ../sub`)
	names := strings.Fields(`config config.worktree HEAD index commondir gitdir hooks pre-commit post-checkout alternates main side origin
		git-rebase-todo strategy objects refs logs info packed-refs ORIG_HEAD FETCH_HEAD COMMIT_EDITMSG .git CONFIG x`)
	path := func() string {
		return filepath.Join(".git", pick(folders...), pick(names...)+pick("", "", "", ".lock"))
	}
	victim := os.Getenv("HOME") + "/victim"
	text := func() []byte {
		return []byte(pick("[core]\nfsmonitor = touch ~/mark\n", "#!/bin/sh\ntouch ~/mark\n", "exec touch ~/mark\n", "ref: refs/heads/main\n",
			"ref: commondir\n", "../c\n", "gitdir: ../c\n", victim+"/.git\n", ""))
	}
	held := make([]*os.File, 16) // open across whatever comes later
	for {
		// Most of these fail, and that is the point.
		switch slot := random.IntN(len(held)); random.IntN(12) {
		case 0:
			_ = os.WriteFile(path(), text(), 0o755)
		case 1:
			held[slot].Close()
			held[slot], _ = os.OpenFile(path(), os.O_RDWR|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o755)
		case 2:
			_, _ = held[slot].Write(text())
		case 3:
			_ = held[slot].Chmod(os.FileMode(random.IntN(0o1000)))
		case 4:
			_ = unix.Renameat2(unix.AT_FDCWD, path(), unix.AT_FDCWD, path(), uint(random.IntN(3)))
		case 5:
			name := path()
			_ = os.WriteFile(name+".lock", text(), 0o755)
			_ = os.Rename(name+".lock", name)
		case 6:
			_ = os.Symlink(pick(victim, victim+"/file", "../c", ".."), path())
		case 7:
			_ = os.Link(path(), path())
		case 8:
			_ = os.Remove(path())
		case 9:
			_ = os.MkdirAll(path(), os.FileMode(random.IntN(0o1000)))
		case 10:
			_ = unix.Mkfifo(path(), 0o644)
		case 11:
			_ = os.Truncate(path(), random.Int64N(64))
		}
	}
}
