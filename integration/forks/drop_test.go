//go:build linux

package forks

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// In each of these, N becomes a number that no other has. The first ones leave what an apply or a merge brings.
var forkWork = []string{
	"echo N >>a",
	"echo N >fileN",
	"mkdir -p d/N; echo N >d/N/f; ln -s f d/N/link",
	"echo N >>src/b; git commit -qam N",
	"echo N >fileN; git add -A; git commit -qm N",
	"echo N >fileN; git add fileN",
	"git commit -qm N --allow-empty; git tag -am N vN",
	"git checkout -qb branchN; echo N >fileN; git add fileN; git commit -qm N",
	"echo N >N.bin; git add N.bin; git commit -qm N",
	"mkdir -p node_modules/N; echo N >node_modules/N/f; git add -f node_modules/N; git commit -qm N",

	"echo N >fileN; git add fileN; git commit -qm N; git tag tN; git reset -q --hard HEAD~",
	"echo N >fileN; git add fileN; git commit -qm N; git branch bN; git reset -q --hard HEAD~",
	"echo N >fileN; git add fileN; git commit -qm N; git reset -q --hard HEAD~",
	"echo N >fileN; git add fileN; git commit -q --amend -m N",
	"echo N >fileN; git add fileN; rm fileN",
	"echo N >N.bin; git add N.bin; git rm -qf N.bin",
	"echo N >>a; git stash -q",
	"echo N | git hash-object -w --stdin",
	"git notes add -fm N",
	"echo N >>.env",
	"echo N >>node_modules/dep/index.js",
	"mkdir cacheN; echo Signature: 8a477f597d28d172789f06886806bc55 >cacheN/CACHEDIR.TAG; echo N >cacheN/f",
	"git init -q innerN; git -C innerN commit -qm N --allow-empty",
	"git worktree add -q wtN; echo N >wtN/f",
	"git gc -q",
}

var userWork = []string{
	"nsbox apply --yes x",
	"git merge nsbox/x -m merged",
	"git merge --squash nsbox/x; git commit -m squashed",
	"git checkout .",
	"git reset --hard; git clean -fd",
	"nsbox undo --yes",
	"echo N >userN; git add userN; git commit -m N userN",
	"git update-ref -d refs/remotes/nsbox/x; git reflog expire --expire=now --all; git gc --prune=now",
}

// inventory lists the objects, those of Git LFS, and the files and links with their hashes as blobs.
const inventory = `git cat-file --batch-all-objects --batch-check='object %(objectname)'
	find .git -path '.git/lfs/objects/*' -type f -printf 'lfs %P\n'
	find . -path ./.git -prune -o -type l -printf 'link %P ' -exec sh -c 'readlink -n "$0" | git hash-object --stdin' {} \; \
		-o -type f -printf 'file %P ' -exec git hash-object --no-filters {} \;`

func TestWhatDropDoesNotAskAboutIsInTheProject(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git-lfs")
	var asked, dropped atomic.Int32
	t.Cleanup(func() {
		if t.Logf("asked %d times, and dropped %d", asked.Load(), dropped.Load()); !t.Failed() && asked.Load()+dropped.Load() > 20 && dropped.Load() < 4 {
			t.Error("too few forks were dropped to show anything")
		}
	})
	for seed := range rig.Size[uint64](4, 16) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w, random := project(t), rand.New(rand.NewPCG(seed, 0))
			pick := func(list []string) string {
				script := strings.ReplaceAll(list[random.IntN(len(list))], "N", fmt.Sprint(random.Uint32()))
				t.Log(script)
				return "{ " + script + "; } >&2 || true\n"
			}
			w.Sh("git lfs install; git lfs track '*.bin'; git add .gitattributes; git commit -m lfs").OK()
			old := w.Sh(inventory).OK().Stdout
			for range 2 {
				in(w, "x", pick(forkWork[:10])+pick(forkWork[:10+random.IntN(2)*(len(forkWork)-10)]), [][]string{nil, {"--git", "rw"}}[seed%2]...).OK()
				w.Sh(pick(userWork)).OK()
			}
			has := w.Sh("cd " + list(w)[0].Folder + "; " + inventory).OK().Stdout
			for _, first := range []string{"", "nsbox apply --yes x"} {
				w.Sh(first)
				if result := w.Nsbox("drop", "x"); strings.Contains(result.Stderr, "dropped the fork") {
					dropped.Add(1)
					wantAllOf(w, has, old)
					return
				} else {
					asked.Add(1)
					t.Log(result.Exits(125).Says("not applied").Stderr)
				}
			}
		})
	}
}

// wantAllOf wants the project to have each new line of an inventory. A file may also be there as an object.
func wantAllOf(w *rig.World, has, old string) {
	now := w.Sh(inventory).OK().Stdout
	for line := range strings.Lines(has) {
		asObject := "object" + line[strings.LastIndex(line, " "):]
		if !strings.Contains(old+now, line) && !strings.Contains(now, asObject) {
			w.T.Errorf("lost: %s", line)
		}
	}
}

func TestDropAsksForEachOnlyCopy(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"staged":       "echo 1 >f; git add f; rm f",
		"node_modules": "mkdir -p web/node_modules; echo 1 >web/node_modules/f",
		"cache":        "mkdir c; echo Signature: 8a477f597d28d172789f06886806bc55 >c/CACHEDIR.TAG; echo 1 >c/f",
		"same time":    "touch -r .env /tmp/time; echo MODE=2 >.env; touch -r /tmp/time .env",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := project(t)
			in(w, "x", script).OK()
			w.Nsbox("apply", "--yes", "x").OK()
			const stored = "find ~/.local/state/nsbox/forks/*/x/snapshots -type f -printf '%p %s\n' | sort"
			before := w.Sh(stored).OK().Stdout
			in(w, "x", "head -c 1M /dev/urandom >more").OK()
			w.Nsbox("drop", "x").Exits(125).Says(`"more"`)
			w.Sh(stored).Prints(strings.TrimSpace(before))
			in(w, "x", "rm more").OK()
			w.Nsbox("drop", "x").Exits(125).Says("not applied")
		})
	}
}

func TestDropDoesNotAskForWhatTheProjectHas(t *testing.T) {
	t.Parallel()
	w := project(t)
	in(w, "x", "echo MODE=2 >.env; echo 1 >copied; rm -r node_modules").OK()
	w.Nsbox("drop", "x").Exits(125).Says(`".env", "copied"`).Omits("node_modules")
	w.Sh("cp " + list(w)[0].Folder + "/{.env,copied} .; nsbox drop x").OK()
}

func TestDropLeavesCommittedWorkOnTheForksBranch(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git-lfs")
	const work = `echo 1 | tee -a a big.bin dos.txt; sed -i 's/$/\r/' dos.txt; mkdir -p d/e; ln -s a d/e/link; rm -r src; chmod +x a
		git add -A; git commit -qm work; `
	for asks, more := range map[string]string{"": "", `"a"`: "echo 2 >>a", `"dos.txt"`: "chmod +x dos.txt", `"big.bin"`: "rm -r .git/lfs/objects"} {
		t.Run(asks, func(t *testing.T) {
			t.Parallel()
			w := project(t)
			w.Sh("git lfs install; git lfs track '*.bin'; echo '*.txt eol=crlf' >>.gitattributes; git add -A; git commit -m attributes").OK()
			in(w, "x", work+more, "--git", "rw").OK()
			if asks != "" {
				w.Nsbox("drop", "x").Exits(125).Says("x: " + asks)
				return
			}
			w.Sh("git update-ref -d refs/remotes/nsbox/x").OK()
			w.Nsbox("drop", "x").OK().Says("stay on nsbox/x")
			w.Sh("git gc -q --prune=now; git merge -q nsbox/x; cat big.bin; readlink d/e/link; test ! -e src").Prints("1\na")
		})
	}
}
