package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A version is what one name holds at one time. A folder has its text in one file.
type version struct {
	kind tree.Kind // zero if the name does not exist
	mode os.FileMode
	text string
}

// changed returns v after a turn. Each line is new, since two diffs can place a change among equal lines differently.
func (v version) changed(r *rand.Rand) version {
	fresh := func() string { return fmt.Sprintln(r.Uint64()) }
	switch n := r.IntN(20); {
	case v.kind == tree.File && n < 13:
		lines := strings.SplitAfter(v.text, "\n")
		at := r.IntN(len(lines))
		v.text = strings.Join(slices.Replace(lines, at, min(at+r.IntN(3), len(lines)-1), fresh()), "")
		return v
	case v.kind == tree.File && n < 15:
		v.mode = []os.FileMode{0o600, 0o644, 0o755}[r.IntN(3)]
		return v
	case v.kind != 0 && n < 16:
		return v
	case n == 16:
		return version{}
	case n == 17:
		return version{kind: tree.Link, text: fresh()}
	case n == 18 && v.kind != tree.Folder:
		return version{tree.Folder, 0o644, fresh()}
	}
	v = version{tree.File, 0o644, []string{"", "", "", "\x00\n"}[r.IntN(4)]}
	for range 20 {
		v.text += fresh()
	}
	return v
}

func (f *fixture) put(name string, v version) {
	f.ok(os.RemoveAll(f.in(name)))
	switch v.kind {
	case tree.Link:
		f.ok(os.Symlink(v.text, f.in(name)))
	case tree.Folder:
		f.write(name+"/inside", v.text)
	case tree.File:
		f.write(name, v.text)
		f.ok(os.Chmod(f.in(name), v.mode))
	}
}

// reverted returns what is left of now without the change from before to after. As in git, a file and the one in a
// folder of its name are two paths, of which only one can remain.
func (f *fixture) reverted(before, after, now version) (_ version, ok bool) {
	var files, folders [3]version
	for i, v := range []version{before, after, now} {
		if v.kind == tree.Folder {
			folders[i] = v
		} else {
			files[i] = v
		}
	}
	file, fileOK := f.revertedPath(files[0], files[1], files[2])
	folder, folderOK := f.revertedPath(folders[0], folders[1], folders[2])
	if !fileOK || !folderOK || file.kind != 0 && folder.kind != 0 {
		return now, false
	}
	return cmp.Or(file, folder), true
}

// revertedPath lets git decide about the content.
func (f *fixture) revertedPath(before, after, now version) (_ version, ok bool) {
	switch {
	case before == after, before == now:
		return now, true
	case after == now:
		return before, true
	case before.kind != tree.File || after.kind != tree.File || now.kind != tree.File:
		return now, false
	case now.mode == after.mode:
		now.mode = before.mode
	case before.mode != after.mode && before.mode != now.mode:
		return now, false
	}
	if now.text == after.text {
		now.text = before.text
	} else if before.text != after.text {
		f.write("../now", now.text, "../after", after.text, "../before", before.text)
		git := exec.Command("git", "merge-file", "-p", "now", "after", "before")
		git.Dir, git.Env = f.base, []string{"GIT_CONFIG_NOSYSTEM=1"}
		text, err := git.Output()
		if _, refused := errors.AsType[*exec.ExitError](err); refused { // a conflict, or a binary file
			return now, false
		}
		f.ok(err)
		now.text = string(text)
	}
	return now, true
}

func TestRevertAgreesWithGitMergeFile(t *testing.T) {
	t.Parallel()
	needGit(t)
	for seed := range uint64(4) {
		r := rand.New(rand.NewPCG(seed, 1))
		f, model := newFixture(t, Options{}), newFixture(t, Options{})
		var clean, conflicts []string
		history := map[string][3]version{}
		for i := range 60 {
			name, before := fmt.Sprint("p", i), version{}.changed(r)
			after := before.changed(r)
			now := after.changed(r)
			want, ok := f.reverted(before, after, now)
			if history[name] = [3]version{before, after, now}; ok {
				clean = append(clean, name)
			} else {
				conflicts = append(conflicts, name)
			}
			model.put(name, want)
		}
		run, err := f.Begin(t.Context(), "test")
		f.ok(err)
		for turn := range 3 {
			_, err = run.Checkpoint(t.Context(), "turn")
			f.ok(err)
			for name, versions := range history {
				f.put(name, versions[turn])
			}
		}
		_, err = run.Finish(t.Context())
		f.ok(err)

		untouched := f.picture(f.project.Path)
		found, _ := errors.AsType[Conflicts](f.tryRevert(1, 2))
		var named []string
		for _, c := range found {
			named = append(named, strings.TrimSuffix(c.Path, "/inside"))
		}
		slices.Sort(conflicts)
		equal(t, fmt.Sprint("conflicts of seed ", seed), slices.Compact(named), conflicts)
		f.expect(f.project.Path, untouched)

		f.ok(f.tryRevert(1, 2, slices.DeleteFunc(clean, func(name string) bool { return history[name] == [3]version{} })...))
		f.expect(f.project.Path, model.picture(model.project.Path))
	}
}
