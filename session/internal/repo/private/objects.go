package private

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// unpackLimit is git's own: fewer objects than this are stored one by one.
const unpackLimit = 100

// open starts a git that can write one of the host's repositories.
func (a *arrival) open(ctx context.Context, dir string, more ...hostgit.Folder) (hostgit.Repository, error) {
	git, err := a.Git()
	if err != nil {
		return hostgit.Repository{}, err
	}
	box, err := git.Start(ctx, append(repo.Folders(a.onHostAt(commonOf(dir))), more...)...)
	return box.In(a.onHostAt(dir)), err
}

// objects brings home all that the box has stored, since a reflog or an index can need what no ref leads to.
func (a *arrival) objects(ctx context.Context, dir string) (err error) {
	inGit, promised := false, false
	for name, f := range a.box[dir] {
		if f.special && strings.HasPrefix(name, "objects/") {
			return fmt.Errorf("%q is not a plain file", name) // git would wait for ever on a FIFO
		}
	}
	for _, name := range a.base[dir].changed(a.box[dir], object) {
		if _, exists := a.box[dir][name]; exists && strings.HasPrefix(name, "lfs/") {
			err = errors.Join(err, a.largeFile(dir, name))
		} else if exists {
			inGit, promised = true, promised || strings.HasSuffix(name, ".promisor")
		}
	}
	if inGit {
		err = errors.Join(err, a.send(ctx, dir, promised))
	}
	if err == nil {
		a.settle(dir, object)
	}
	return err
}

// send shows git nothing of the copy but its objects. Promised says that a partial clone has fetched some of them.
func (a *arrival) send(ctx context.Context, dir string, promised bool) error {
	ours, err := a.open(ctx, dir)
	if err != nil {
		return err
	}
	defer ours.Box.Close()
	git, _ := a.Git() // open has found it
	objects := a.path(gitName, dir, "objects")
	empty := map[string]string{"HEAD": "ref: refs/heads/none\n", "refs/none.lock": "", "config": ""}
	if repo.HashSize(ours.Dir) == sha256.Size {
		empty["config"] = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	empty["objects/info/alternates"] = objects + "\n"
	box, err := git.Start(ctx, hostgit.Folder{Path: objects}, hostgit.Folder{Path: "/.copy", Files: empty})
	if err != nil {
		return err
	}
	defer box.Close()
	theirs := box.In("/.copy")
	all, err := theirs.Run(ctx, "", "cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)")
	if err != nil {
		return err
	}
	found, err := ours.Run(ctx, all, "cat-file", "--buffer", "--batch-check=%(objectname)")
	var wanted []string
	for line := range strings.Lines(found) {
		if id, missing := strings.CutSuffix(line, " missing\n"); missing {
			wanted = append(wanted, id+"\n")
		}
	}
	if err != nil || len(wanted) == 0 {
		return err
	}
	receive := []string{"index-pack", "--stdin"}
	if promised {
		receive = append(receive, "--promisor")
	} else if len(wanted) < unpackLimit {
		receive = []string{"unpack-objects", "-q"}
	}
	return theirs.Send(ctx, strings.Join(wanted, ""), nil, ours, receive...)
}

// largeFile brings home an object of Git LFS whose content fits its name.
func (a *arrival) largeFile(dir, name string) error {
	id, path := filepath.Base(name), a.onHostAt(dir, name)
	if _, err := os.Lstat(path); err == nil || len(id) != 2*sha256.Size || name != filepath.Join("lfs/objects", id[:2], id[2:4], id) {
		return nil
	}
	fd, err := safefs.Open(safefs.Cwd, a.path(gitName, dir, name), safefs.ForReading)
	if err != nil {
		return safefs.PathError("read", name, err)
	}
	from := os.NewFile(uintptr(fd), name)
	defer from.Close()
	if info, err := from.Stat(); err != nil || !info.Mode().IsRegular() {
		return safefs.PathError("read", name, safefs.ErrNotRegular)
	}
	// Git LFS clears that folder of what a kill leaves there.
	temp := a.onHostAt(dir, "lfs/tmp", safefs.TempName())
	if err := errors.Join(os.MkdirAll(filepath.Dir(temp), 0o777), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return err
	}
	to, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp) }() // it is gone once it has its name
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(to, sum), from)
	if err = errors.Join(err, to.Close()); err != nil {
		return err
	} else if hex.EncodeToString(sum.Sum(nil)) != id {
		return safefs.PathError("check", name, unix.EBADMSG)
	}
	return os.Rename(temp, path)
}
