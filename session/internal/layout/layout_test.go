package layout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/mounts"
)

// newHost returns a real folder that holds these files.
func newHost(t *testing.T, files ...string) string {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(top, name), nil, 0o644))
	}
	return top
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bind(source, target string, writable bool) mounts.Mount {
	return mounts.Mount{Source: source, Target: target, Writable: writable, NoFollow: true}
}

func newLayout(list ...mounts.Mount) *Layout {
	l := &Layout{View{Home: bind("/state/home", "/home/me", true)}}
	l.Add(By("test"), list...)
	return l
}

func arrange(t *testing.T, l *Layout) Tree {
	t.Helper()
	tree, err := l.Arrange()
	must(t, err)
	return tree
}

func check(t *testing.T, tree Tree, want string) {
	t.Helper()
	var got []string
	for _, e := range tree {
		got = append(got, e.KindName()+" "+e.Target)
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, ", "), want)
	}
}

func TestTheDeeperAndTheLaterMountWin(t *testing.T) {
	host := newHost(t, "docs/a")
	l := newLayout(bind(host+"/docs", "/p/docs", false), bind(host, "/p", false), bind(host, "/p", true), mounts.Symlink("elsewhere", "/p"))
	check(t, arrange(t, l), "rw /p, ro /p/docs")
}

func TestNoMountPointIsMadeInAHostFolder(t *testing.T) {
	host := newHost(t, "a")
	l := newLayout(bind(host, "/p", false), mounts.File("/p/new", ""))
	if _, err := l.Arrange(); err == nil || !strings.Contains(err.Error(), "would create") {
		t.Errorf("got %v", err)
	}
	must(t, l.MakeRoom("/p/new"))
	check(t, arrange(t, l), "ro-tmpfs /p, file /p/new, ro /p/a")
}

func TestAPathIsProtectedWhereverItIsShown(t *testing.T) {
	host := newHost(t, "a/key", "a/rules")
	l := newLayout(bind(host, "/p", true), bind(host+"/a", "/mnt", false))
	l.Hide(By("test"), host+"/a/key")
	l.MakeReadOnly(By("test"), host+"/a/rules")
	check(t, arrange(t, l), "rw /p, ro /mnt, pinned /p/a, ro /p/a/rules, hidden /p/a/key, hidden /mnt/key")
	if places := l.Places(host + "/a/key"); places != nil {
		t.Errorf("the key shows at %q", places)
	}
}

func TestAForkStandsForItsProject(t *testing.T) {
	host := newHost(t, "work/app/key", "fork/key")
	l := newLayout()
	l.Fork = Fork{Project: host + "/work/app", Files: host + "/fork"}
	l.Add(By("test"), bind(l.Fork.Project, l.Fork.Project, true), bind(host+"/work", "/mnt", false))
	l.HideOriginal(By("test"))
	tree := arrange(t, l)
	if got := tree.Lookup(l.Fork.Project + "/key").Host; got != host+"/fork/key" || l.Fork.InBox(got) != l.Fork.Project+"/key" {
		t.Errorf("the project shows %q", got)
	}
	if got := tree.Lookup("/mnt/app/key").Entry.KindName(); got != "hidden" {
		t.Errorf("the original is %s", got)
	}
}

func TestLinksAreFollowedAsInTheBox(t *testing.T) {
	host := newHost(t, "bin/tool")
	must(t, os.Symlink("/bin/tool", host+"/link"))
	must(t, os.Symlink("loop", host+"/loop"))
	l := newLayout(bind(host, "/usr", false), mounts.Symlink("usr/bin", "/bin"))
	tree := arrange(t, l)
	for path, want := range map[string]struct {
		end   string
		shown bool
	}{"/usr/link": {"/usr/bin/tool", true}, "/bin/../missing": {"/usr/missing", false}, "/opt": {"/opt", false}, "/usr/loop": {"/usr/loop", true}} {
		end, shown := l.Reach(path)
		place := tree.Lookup(path)
		if end != want.end || shown != want.shown || place.Path != want.end || (place.Info != nil) != want.shown {
			t.Errorf("%s: Reach gives %s, %v, and Lookup %+v", path, end, shown, place)
		}
	}
}

func TestAWiderMountIsCoveredAgain(t *testing.T) {
	host := newHost(t, "a/key")
	plan := func(writable bool) Tree {
		l := newLayout(bind(host, "/p", false), bind(host+"/a", "/p/a", writable))
		l.Hide(By("test"), host+"/a/key")
		return arrange(t, l)
	}
	old, wider := plan(false), plan(true)
	check(t, wider.Since(old), "rw /p/a, hidden /p/a/key")
	if got := old.With(wider.Since(old)); !slices.Equal(got, wider) {
		t.Errorf("got %v", got)
	}
}

func TestAReplacedFileIsCoveredAgainOnce(t *testing.T) {
	host := newHost(t, "key", "new")
	l := newLayout(bind(host, "/p", true))
	l.Hide(By("test"), host+"/key")
	tree := arrange(t, l)
	protected, err := l.OpenProtected(tree)
	must(t, err)
	defer protected.Close()
	if protected.Stale() {
		t.Fatal("it is stale before any change")
	}
	must(t, os.Rename(host+"/new", host+"/key"))
	var mounted []mounts.Mount
	for range 2 {
		CoverAgain([]*Protected{protected}, tree, func(list ...mounts.Mount) error { mounted = append(mounted, list...); return nil })
	}
	if len(mounted) != 1 || mounted[0].Target != "/p/key" || mounted[0].Kind != mounts.KindHidden {
		t.Errorf("mounted %v", mounted)
	}
}
