package snapshot

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

func TestUndoAfterRemovingEverything(t *testing.T) {
	needGit(t)
	if ranUnprivileged(t) {
		return
	}
	f := newFixture(t, Options{MaxFileSize: 50_000})
	f.write("src/main.c", "int main;\n", ".gitignore", ".env\n", ".env", "KEY=1\n", "new\nline \xff\x1b", "odd",
		strings.Repeat("n", 255), "long", "empty", "")
	f.sh(`git init -q -b main; head -c 99999 /dev/urandom >blob; git add .; git commit -qm one; git gc -q; rm blob
		echo work >>src/main.c; git add src; mkdir -p a/b; chmod 600 .env; chmod 2555 a; ln -s ../outside link; mkfifo pipe
		touch -d 2001-01-01 empty`)
	before := f.picture(f.project.Path)
	summary := f.session(func() { f.sh("chmod -R u+w .; rm -rf * .[a-z]*") })
	after := f.picture(f.project.Path)
	equal(t, "paths left", len(after), 1)
	equal(t, "deleted", summary.Deleted, 9)

	f.undo(0)
	f.expect(f.project.Path, before)
	f.sh("git fsck --strict; git cat-file -e HEAD:blob")
	equal(t, "time of a deleted file", f.sh("date -r empty +%Y"), "2001")
	f.undo(0)
	f.expect(f.project.Path, after)
	f.undo(0)
	f.expect(f.project.Path, before)
}

func TestUndoPaths(t *testing.T) {
	f := newFixture(t, Options{})
	f.write("a/x", "x", "a/y", "y", "ab", "ab", "d/e/f", "f", "d/g", "g", "target/m", "m", "target/CACHEDIR.TAG", cacheTag)
	f.session(func() { f.sh("echo 1 | tee a/x a/y ab; rm -r d; ln -s ../outside d; mkdir n; touch n/1 n/2") })
	f.undo(0, f.in("a"), "d/e/f", "n/1")
	equal(t, "content", f.sh("cat a/x a/y ab d/e/f; ls d n ../outside"), "xy1\nf../outside:\nsecret\n\nd:\ne\n\nn:\n2")
	for path, want := range map[string]string{"../outside": "outside the project", "typo": "neither", "target/m": "left out"} {
		_, err := f.tryUndo(1, path)
		wantError(t, err, want)
	}
}

func TestUndoLeavesAloneWhatWasLeftOut(t *testing.T) {
	f := newFixture(t, Options{MaxFileSize: 100})
	big := strings.Repeat("x", 101)
	f.write("node_modules/m", "1", "target/CACHEDIR.TAG", cacheTag, "env/pyvenv.cfg", "", "env/CACHEDIR.TAG", cacheTag, "big", big, "moved", big,
		"fake/CACHEDIR.TAG", "no signature", "app/pyvenv.cfg", "", "app/main.py", "1")
	summary := f.session(func() {
		f.write("node_modules/m", "2", "target/out", "2", "big", "small", "new/cache/m", "2", "new/cache/CACHEDIR.TAG", cacheTag, "new/file", "2", "app/main.py", "2")
		f.sh("mv moved renamed")
	})
	equal(t, "left out", f.diff(0).LeftOut, []tree.Omission{{Path: "big", Reason: tree.TooLarge},
		{Path: "moved", Reason: tree.TooLarge}, {Path: "target", Reason: tree.Rebuildable}})
	equal(t, "lost", summary.Lost, []tree.Omission{{Path: "big", Reason: tree.TooLarge}, {Path: "moved", Reason: tree.TooLarge},
		{Path: "target/out", Reason: tree.Rebuildable}})
	outcome := f.undo(0)
	equal(t, "left alone", outcome.LeftAlone, []tree.Omission{{Path: "renamed", Reason: tree.TooLarge}, {Path: "new/cache", Reason: tree.Rebuildable}})
	equal(t, "content", f.sh("cat node_modules/m target/out big new/*/m app/main.py; ls new renamed"), "12small21renamed\n\nnew:\ncache\nfile") // the file could hold what is missing
}

func TestDamageCannotHide(t *testing.T) {
	f := newFixture(t, Options{MaxFileSize: 100})
	f.write("src/a", "a", "grown", "g", "huge", "h", "file", "f")
	before := f.picture(f.project.Path)
	summary := f.session(func() {
		f.write("src/CACHEDIR.TAG", cacheTag, "src/a", "damage", "CACHEDIR.TAG", cacheTag, "grown", strings.Repeat("x", 5000))
		f.sh("rm file; mkdir -p file/node_modules; echo m >file/node_modules/m")
		f.ok(os.Truncate(f.in("huge"), 1<<40))
	})
	equal(t, "changed", summary.Changed, 4)
	equal(t, "moved aside", f.undo(0).MovedAside, []string{"huge.nsbox-2"})
	equal(t, "its size", f.sh("stat -c %s huge.nsbox-2; rm huge.nsbox-2"), "1099511627776")
	f.expect(f.project.Path, before)
	f.undo(0)
	equal(t, "after the second undo", f.sh("wc -c <grown; cat file/node_modules/m"), "5000\nm")
}

func TestMarkerPlantedInEarlierSession(t *testing.T) {
	f := newFixture(t, Options{})
	f.write("src/a", "a")
	f.session(func() { f.write("src/CACHEDIR.TAG", cacheTag) })
	f.session(func() { f.sh("rm src/a") })
	f.undo(0)
	equal(t, "content", f.read("src/a"), "a")

	settle()
	f.write("src/CACHEDIR.TAG", cacheTag) // by the user, between sessions
	run, err := f.Begin(t.Context(), "test")
	f.ok(err)
	equal(t, "left out", run.LeftOut, []tree.Omission{{Path: "src", Reason: tree.Rebuildable}})
	_, err = run.Finish(t.Context())
	f.ok(err)
}

func TestUndoOpensWhatTheBoxLocked(t *testing.T) {
	if ranUnprivileged(t) {
		return
	}
	f := newFixture(t, Options{})
	f.write("a/b/c", "c", "r/x", "x", "file", "f", "closed/y", "y")
	f.sh("chmod 0 closed")
	before := f.picture(f.project.Path)
	summary := f.session(func() {
		f.sh("echo 1 | tee a/b/c r/x file; mkdir n; touch n/.envrc; chmod 100 n; chmod 400 r; chmod 0 a/b/c a/b a file")
	})
	equal(t, "risky", summary.Risky, []string{"a", "n", "r"})
	f.ok(os.Chmod(f.project.Path, 0))
	after := f.picture(f.project.Path)
	f.undo(0)
	f.expect(f.project.Path, before)
	f.undo(0)
	f.expect(f.project.Path, after)
}

func TestUndoWritesThroughNoLink(t *testing.T) {
	f := newFixture(t, Options{})
	f.write("soft", "1", "hard", "2", "dir/secret", "3", "late/secret", "4")
	before, outside := f.picture(f.project.Path), f.picture(f.outside)
	f.session(func() {
		f.sh("rm -r soft hard dir late/secret; ln -s ../outside/secret soft; ln ../outside/secret hard; ln -s ../outside dir")
	})
	plan, err := f.PlanUndo(t.Context(), Query{})
	f.ok(err)
	defer plan.Close()
	f.sh("rmdir late; ln -s ../outside late")
	_, err = plan.Apply(t.Context())
	wantError(t, err, "late/secret", "run the same undo again")
	f.undo(0)
	f.expect(f.project.Path, before)
	f.expect(f.outside, outside)

	f.sh("cd ..; mv project real; ln -s outside project")
	_, err = f.tryUndo(1)
	wantError(t, err, "cannot open the project")
}

func TestPlanIsListedAndBinding(t *testing.T) {
	f := newFixture(t, Options{})
	f.write("a", "1", "b", "1", "c", "1")
	f.session(func() { f.sh("echo 2 >a; rm b; touch .envrc"); f.write("target/CACHEDIR.TAG", cacheTag) })
	plan, err := f.PlanUndo(t.Context(), Query{})
	f.ok(err)
	defer plan.Close()
	var list []string
	for _, ch := range plan.Changes {
		list = append(list, fmt.Sprint(ch.Status, " ", ch.Path, " ", ch.Risky, ch.StaysPut()))
	}
	equal(t, "list", list, []string{"added .envrc true false", "changed a false false", "deleted b false false", "added target false true"})
	f.write("c", "edited at the prompt")
	outcome, err := plan.Apply(t.Context())
	f.ok(err)
	equal(t, "outcome", []int{outcome.ID, outcome.Restored, outcome.Removed}, []int{2, 2, 1})
	equal(t, "content", f.read("a")+f.read("c"), "1edited at the prompt")
}

func TestUndoAsRootKeepsOwners(t *testing.T) {
	f := newFixture(t, Options{})
	f.write("d/tool", "x")
	if err := os.Chown(f.in("d/tool"), 1234, 1235); err != nil {
		t.Skip("needs root")
	}
	f.ok(syscall.Chmod(f.in("d/tool"), 0o4755))
	f.session(func() { f.sh("rm -r d") })
	f.undo(0)
	equal(t, "owner and mode", f.sh("stat -c '%u:%g %a' d/tool"), "1234:1235 4755")
}
