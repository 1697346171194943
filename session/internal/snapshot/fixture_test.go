package snapshot

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/restore"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
)

const cacheTag = "Signature: 8a477f597d28d172789f06886806bc55\n"

type tester interface {
	Helper()
	Fatalf(string, ...any)
	Cleanup(func())
	Context() context.Context
}

// A fixture is a project with a store, and a folder beside them that nothing may touch.
type fixture struct {
	*Store
	t             tester
	base, outside string
}

func newFixture(t tester, opts Options) *fixture { return newFixtureIn(t, "", opts) }

func newFixtureIn(t tester, parent string, opts Options) *fixture {
	f := &fixture{t: t}
	base, err := os.MkdirTemp(parent, "snapshot")
	f.ok(err)
	f.base, err = filepath.EvalSymlinks(base)
	f.ok(err)
	t.Cleanup(func() { f.removeAll(f.base) })
	f.Store, f.outside = New(f.base+"/state", f.base+"/project", opts), f.base+"/outside"
	f.ok(os.Mkdir(f.project.Path, 0o755))
	f.write("../outside/secret", "outside\n")
	return f
}

func (f *fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v", err)
	}
}

func (f *fixture) in(path string) string { return filepath.Join(f.project.Path, path) }

// write takes paths and contents in turn.
func (f *fixture) write(pairs ...string) {
	f.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		f.ok(os.MkdirAll(filepath.Dir(f.in(pair[0])), 0o755))
		f.ok(os.WriteFile(f.in(pair[0]), []byte(pair[1]), 0o644))
	}
}

func (f *fixture) read(path string) string {
	f.t.Helper()
	data, err := os.ReadFile(f.in(path))
	f.ok(err)
	return string(data)
}

func (f *fixture) removeAll(path string) {
	f.t.Helper()
	if os.RemoveAll(path) != nil {
		_ = filepath.WalkDir(path, func(path string, d fs.DirEntry, _ error) error {
			if d != nil && d.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		f.ok(os.RemoveAll(path))
	}
}

func (f *fixture) sh(script string) string {
	f.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = f.project.Path
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.base, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.invalid"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// settle waits until the stat cache trusts the files that were just written.
func settle() { time.Sleep(30 * time.Millisecond) }

func (f *fixture) session(agent func()) compare.Summary {
	f.t.Helper()
	run, err := f.Begin(f.t.Context(), "test")
	f.ok(err)
	agent()
	summary, err := run.Finish(f.t.Context())
	f.ok(err)
	return summary
}

func (f *fixture) diff(id int, paths ...string) *Diff {
	f.t.Helper()
	d, err := f.Diff(f.t.Context(), Query{ID: id, Paths: paths})
	f.ok(err)
	f.t.Cleanup(d.Close)
	return d
}

func (f *fixture) tryUndo(id int, paths ...string) (restore.Outcome, error) {
	plan, err := f.PlanUndo(f.t.Context(), Query{ID: id, Paths: paths})
	if err != nil {
		return restore.Outcome{}, err
	}
	defer plan.Close()
	return plan.Apply(f.t.Context())
}

func (f *fixture) undo(id int, paths ...string) restore.Outcome {
	f.t.Helper()
	outcome, err := f.tryUndo(id, paths...)
	f.ok(err)
	return outcome
}

func (f *fixture) ids() (ids []int) {
	f.t.Helper()
	sessions, err := f.Sessions()
	f.ok(err)
	for _, s := range sessions {
		ids = append(ids, s.ID)
	}
	return ids
}

// picture describes a tree by path, without the package's own walk.
func (f *fixture) picture(root string) map[string]string {
	f.t.Helper()
	all := map[string]string{}
	var visit func(string)
	visit = func(name string) {
		path := filepath.Join(root, name)
		info, err := os.Lstat(path)
		f.ok(err)
		all[name] = info.Mode().String()
		if (info.IsDir() || info.Mode().IsRegular()) && info.Mode()&0o500 != 0o500 {
			if info.IsDir() || info.Mode()&0o400 == 0 {
				f.ok(os.Chmod(path, info.Mode()|0o500))
				defer func() { f.ok(os.Chmod(path, info.Mode())) }()
			}
		}
		switch info.Mode().Type() {
		case 0:
			data, err := os.ReadFile(path)
			f.ok(err)
			all[name] += fmt.Sprintf(" %d %x", len(data), sha256.Sum256(data))
		case fs.ModeSymlink:
			target, err := os.Readlink(path)
			f.ok(err)
			all[name] += " " + target
		case fs.ModeDir:
			entries, err := os.ReadDir(path)
			f.ok(err)
			for _, e := range entries {
				visit(filepath.Join(name, e.Name()))
			}
		}
	}
	visit(".")
	return all
}

func (f *fixture) expect(root string, want map[string]string) {
	f.t.Helper()
	got := f.picture(root)
	for _, path := range slices.Sorted(maps.Keys(merged(got, want))) {
		if got[path] != want[path] {
			f.t.Fatalf("%q is %q, want %q", path, got[path], want[path])
		}
	}
}

func merged(a, b map[string]string) map[string]string {
	all := maps.Clone(a)
	maps.Copy(all, b)
	return all
}

func equal[T any](t tester, what string, got, want T) {
	t.Helper()
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		t.Fatalf("%s:\n got %s\nwant %s", what, g, w)
	}
}

func wantError(t tester, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(hint.Text(err), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func unavailable(t testing.TB, err error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(err)
	}
	t.Skip(err)
}

func needGit(t testing.TB) {
	if _, err := exec.LookPath("git"); err != nil {
		unavailable(t, err)
	}
}

// rerun runs the calling test in a child process with the attributes. It returns false in that child.
func rerun(t *testing.T, attr *syscall.SysProcAttr) bool {
	if os.Getenv("SNAPSHOT_TEST_CHILD") != "" {
		return false
	}
	cmd := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(os.Environ(), "SNAPSHOT_TEST_CHILD=1", "TMPDIR=/tmp")
	cmd.Dir, cmd.SysProcAttr = "/", attr
	out, err := cmd.CombinedOutput()
	if cmd.Process == nil || strings.Contains(string(out), "--- SKIP") {
		unavailable(t, fmt.Errorf("%s: %w", out, err))
	} else if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("in a child process: %v\n%s", err, out)
	}
	return true
}

// ranUnprivileged runs the calling test as nobody, and returns true, if the caller is root.
func ranUnprivileged(t *testing.T) bool {
	return os.Geteuid() == 0 && rerun(t, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}})
}

func (f *fixture) latest() store.Record {
	f.t.Helper()
	records, err := f.Records()
	f.ok(err)
	return records[len(records)-1]
}
