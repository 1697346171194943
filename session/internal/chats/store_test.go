package chats

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const own, foreign = `{"cwd":"/p/a"}` + "\n", `{"cwd":"/q/a"}` + "\n"

// withWorktree returns a store whose agent has made the worktree /p/a, and names folders by their last part alone.
func withWorktree(t testing.TB) *Store {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.MkdirAll(dir+"/host/a", 0o700))
	must(t, os.MkdirAll(dir+"/box/a", 0o700))
	name := func(dir string) string { return dir[strings.LastIndexByte(dir, '/')+1:] }
	return &Store{Host: Side{Root: dir + "/host"}, Box: Side{Root: dir + "/box"}, Project: "/p", Name: name, Worktrees: "/p"}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCopyOutOnlyAdds(t *testing.T) {
	for name, c := range map[string]struct{ host, box, want, said string }{
		"new":               {"", own, own, ""},
		"longer":            {own, own + "b", own + "b", ""},
		"shorter":           {own + "h", own, own + "h", ""},
		"diverged":          {own + "h", own + "bb", own + "h", "differently"},
		"over a foreigner":  {foreign, own + "b", foreign, "differently"},
		"posing as another": {foreign, foreign + "b", foreign, ""},
	} {
		s := withWorktree(t)
		must(t, os.WriteFile(s.Host.Root+"/a/1.jsonl", []byte(c.host), 0o600))
		must(t, os.WriteFile(s.Box.Root+"/a/1.jsonl", []byte(c.box), 0o600))
		err := s.CopyOut(time.Time{})
		got, _ := os.ReadFile(s.Host.Root + "/a/1.jsonl")
		if string(got) != c.want || (err != nil) != (c.said != "") || err != nil && !strings.Contains(err.Error(), c.said) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestWhatABoxLeftIsNotFollowed(t *testing.T) {
	s := withWorktree(t)
	must(t, os.WriteFile(s.Box.Root+"/target", []byte(own), 0o600))
	must(t, os.Symlink("../target", s.Box.Root+"/a/link.jsonl"))
	must(t, unix.Mkfifo(s.Box.Root+"/a/fifo.jsonl", 0o600))
	must(t, os.WriteFile(s.Box.Root+"/a/--flag.jsonl", []byte(own), 0o600))
	must(t, s.CopyOut(time.Time{}))
	if copied, _ := os.ReadDir(s.Host.Root + "/a"); len(copied) > 0 {
		t.Errorf("the host got %v", copied)
	}
}

// Whatever follows, the first folder that a chat names counts.
func FuzzCwd(f *testing.F) {
	f.Add(foreign)
	f.Fuzz(func(t *testing.T, rest string) {
		s := withWorktree(t)
		must(t, os.WriteFile(s.Box.Root+"/a/1.jsonl", []byte(`{"text":"\"cwd\":\"/x\""}`+"\n"+own+rest), 0o600))
		folder := s.open(s.Box.Root, "a")
		defer folder.close()
		if got := folder.cwd("1"); got != "/p/a" {
			t.Errorf("got %q", got)
		}
	})
}
