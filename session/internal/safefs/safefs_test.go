package safefs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folder makes and opens a folder with a file, a link to it, a link to the folder and a FIFO.
func folder(t *testing.T) (path string, fd int) {
	path, err := filepath.EvalSymlinks(t.TempDir())
	check(t, errors.Join(err, os.WriteFile(path+"/file", []byte("12345"), 0o644),
		os.Symlink("file", path+"/link"), os.Symlink(".", path+"/here"), unix.Mkfifo(path+"/fifo", 0o600)))
	fd, err = Open(Cwd, path, ForListing)
	check(t, err)
	t.Cleanup(func() { unix.Close(fd) })
	return path, fd
}

func TestReadFile(t *testing.T) {
	_, dir := folder(t)
	for name, want := range map[string]error{
		"file": nil, "link": unix.ELOOP, "here/file": unix.ELOOP, "fifo": ErrNotRegular, ".": ErrNotRegular, "none": fs.ErrNotExist,
	} {
		if f, err := ReadFile(dir, name, 5); !errors.Is(err, want) || err == nil && string(f.Data) != "12345" {
			t.Errorf("%s: %q, %v; want %v", name, f.Data, err, want)
		}
	}
	if _, err := ReadFile(dir, "file", 4); !errors.Is(err, unix.EFBIG) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestReplaceWritesThroughNoLink(t *testing.T) {
	path, dir := folder(t)
	check(t, os.Link(path+"/file", path+"/hard"))
	for _, name := range []string{"link", "hard"} {
		check(t, Replace(dir, name, []byte("new"), Attributes{Mode: 0o751, Modified: unix.Timespec{Sec: 1000}}))
		if f, err := ReadFile(dir, name, 5); err != nil || string(f.Data) != "new" || f.Stat.Mode&0o777 != 0o751 || f.Stat.Mtim.Sec != 1000 {
			t.Errorf("%s: %+v, %v", name, f, err)
		}
	}
	if f, _ := ReadFile(dir, "file", 5); string(f.Data) != "12345" {
		t.Errorf("the linked file holds %q", f.Data)
	}
	check(t, ReplaceLink(dir, "fifo", "there"))
	if got, err := Readlink(dir, "fifo"); got != "there" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFailedReplaceLeavesNothing(t *testing.T) {
	path, dir := folder(t)
	check(t, os.Mkdir(path+"/sub", 0o700))
	if err := Replace(dir, "sub", nil, Attributes{}); !errors.Is(err, unix.EISDIR) {
		t.Errorf("got %v", err)
	}
	if names, err := List(dir); strings.Join(names, " ") != "fifo file here link sub" {
		t.Errorf("got %q, %v", names, err)
	}
}

func TestMkdirAllAndGrant(t *testing.T) {
	path, _ := folder(t)
	if _, err := MkdirAll(path+"/here/a/b", AsFolder); !errors.Is(err, unix.ELOOP) {
		t.Errorf("through a link: %v", err)
	}
	fd, err := MkdirAll(path+"/a/b", AsFolder)
	check(t, err)
	defer unix.Close(fd)
	wantMode := func(want fs.FileMode) {
		t.Helper()
		info, err := os.Stat(path + "/a/b")
		check(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("the mode is %v, want %v", info.Mode(), want)
		}
	}
	wantMode(0o700)
	check(t, Chmod(fd, 0o200))
	revoke := Grant(fd, 0o500)
	wantMode(0o700)
	revoke()
	wantMode(0o200)
}

func TestLockEndsWithItsContext(t *testing.T) {
	path, dir := folder(t)
	holder, err := Open(Cwd, path, ForListing)
	check(t, err)
	done, cancel := context.WithCancel(t.Context())
	cancel()
	check(t, Lock(done, holder))
	if err := Lock(done, dir); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	go Release(holder)
	check(t, Lock(t.Context(), dir))
}
