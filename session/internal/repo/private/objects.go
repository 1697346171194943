package private

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// unpackLimit is git's own: fewer objects than this are stored one by one.
const unpackLimit = 100

// A route leads from the git directory of a copy to that of the host's repository.
type route struct {
	git      hostgit.Lazy
	from, to string
}

// startWriter starts a git that can write one of the host's repositories.
func startWriter(ctx context.Context, git hostgit.Lazy, gitDir string, more ...hostgit.Folder) (hostgit.Repository, error) {
	return git.Open(ctx, gitDir, append(repo.Folders(gitDir), more...)...)
}

// startReader starts a git that can read a whole repository, and write nothing.
func startReader(ctx context.Context, git hostgit.Lazy, gitDir string, more ...hostgit.Folder) (hostgit.Repository, error) {
	folders := repo.Folders(gitDir)
	folders[len(folders)-1].Writable = false
	return git.Open(ctx, gitDir, append(folders, more...)...)
}

// ask runs one git command that only reads a repository, and returns the words that it prints.
func ask(ctx context.Context, git hostgit.Lazy, gitDir string, args ...string) ([]string, error) {
	r, err := startReader(ctx, git, gitDir)
	if err != nil {
		return nil, err
	}
	defer r.Box.Close()
	text, err := r.Run(ctx, "", args...)
	return strings.Fields(text), err
}

// objects brings home all that the box has stored, since a reflog or an index can need what no ref leads to.
func (a *arrival) objects(ctx context.Context, dir string) error {
	if err := a.box[dir].checkPlain(isInObjects); err != nil {
		return err
	}
	added := slices.DeleteFunc(a.base[dir].changed(a.box[dir], repo.Object), func(name string) bool { _, exists := a.box[dir][name]; return !exists })
	r := route{a.Git, a.path(gitName, dir), a.onHostAt(dir)}
	err := errors.Join(r.largeFiles(added), r.sendFiles(ctx, added))
	if err == nil {
		a.settle(dir, repo.Object)
	}
	return err
}

// reader starts a git that is shown nothing of the copy but its objects, and writes nothing. It sees the host's
// objects too if withHost is set. Shallow lists the commits whose parents it does not look for.
func (r route) reader(ctx context.Context, withHost bool, shallow string) (hostgit.Repository, error) {
	folders := []hostgit.Folder{{Path: filepath.Join(r.from, "objects")}}
	if withHost {
		folders = append(repo.Folders(r.to), folders...)
		folders[len(folders)-2] = hostgit.Folder{Path: filepath.Join(r.to, "objects")}
	}
	empty := map[string]string{"HEAD": "ref: refs/heads/none\n", "refs/none.lock": "", "config": formatOf(r.to), "shallow": shallow}
	for _, folder := range folders {
		empty["objects/info/alternates"] += folder.Path + "\n"
	}
	return r.git.Open(ctx, "/.copy", append(folders, hostgit.Folder{Path: "/.copy", Files: empty})...)
}

// formatOf returns the config of an empty repository that can read the objects of another.
func formatOf(gitDir string) string {
	if repo.HashSize(gitDir) == sha256.Size {
		return "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	return ""
}

// sendFiles sends the objects in some files of the copy.
func (r route) sendFiles(ctx context.Context, names []string, options ...string) error {
	var ids []string
	packed := false
	for _, name := range names {
		if id := looseID(name); id != "" {
			ids = append(ids, id)
		} else if strings.HasPrefix(name, "objects/pack/") {
			packed = true
		}
		if strings.HasSuffix(name, ".promisor") { // a partial clone has fetched some of them
			options = append(options, "--promisor")
		}
	}
	if len(ids) == 0 && !packed {
		return nil
	}
	theirs, err := r.reader(ctx, false, "")
	if err != nil {
		return err
	}
	defer theirs.Box.Close()
	if packed {
		all, err := theirs.Run(ctx, "", "cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)")
		if ids = strings.Fields(all); err != nil {
			return err
		}
	}
	return r.send(ctx, theirs, ids, slices.Compact(options)...)
}

// looseID returns the object that a file holds by itself, or "".
func looseID(name string) string {
	rest, _ := strings.CutPrefix(name, "objects/")
	if id := strings.Replace(rest, "/", "", 1); rest != name && refs.IsObjectID(id) {
		return id
	}
	return ""
}

// send gives the host those of the objects that it lacks. The options are for git index-pack.
func (r route) send(ctx context.Context, theirs hostgit.Repository, ids []string, options ...string) error {
	ours, err := startWriter(ctx, r.git, r.to)
	if err != nil {
		return err
	}
	defer ours.Box.Close()
	found, err := ours.Run(ctx, lines(ids), "cat-file", "--buffer", "--batch-check=%(objectname)")
	var wanted []string
	for line := range strings.Lines(found) {
		if id, missing := strings.CutSuffix(line, " missing\n"); missing {
			wanted = append(wanted, id)
		}
	}
	if err != nil || len(wanted) == 0 {
		return err
	} else if len(wanted) < unpackLimit && len(options) == 0 {
		return theirs.Send(ctx, lines(wanted), nil, ours, "unpack-objects", "-q")
	}
	// Git flushes a pack, but not its name.
	return errors.Join(theirs.Send(ctx, lines(wanted), nil, ours, append([]string{"index-pack", "--stdin"}, options...)...), flush(r.to, "objects/pack"))
}

func lines(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return strings.Join(list, "\n") + "\n"
}

// flush puts a name of a git directory on the disk, with the folders above it.
func flush(gitDir, name string) (err error) {
	for ; err == nil; name = filepath.Dir(name) {
		if fd, gone := safefs.Open(safefs.Cwd, filepath.Join(gitDir, name), safefs.ForReading); gone == nil {
			err = safefs.PathError("flush", name, unix.Fsync(fd))
			unix.Close(fd)
		}
		if name == "." {
			break
		}
	}
	return err
}

// isLargeFile reports whether a name is one that Git LFS gives an object.
func isLargeFile(name string) bool {
	id := filepath.Base(name)
	return len(id) == 2*sha256.Size && name == filepath.Join("lfs/objects", id[:2], id[2:4], id)
}

// largeFiles brings home the objects of Git LFS among some files, if the host lacks them.
func (r route) largeFiles(names []string) (err error) {
	for _, name := range names {
		if !isLargeFile(name) {
			continue
		}
		if _, missing := os.Lstat(filepath.Join(r.to, name)); missing != nil {
			err = errors.Join(err, r.largeFile(name))
		}
	}
	return err
}

// openPlain opens a file for reading, if it is a regular one and no link leads to it.
func openPlain(path string) (_ *os.File, size int64, err error) {
	fd, err := safefs.Open(safefs.Cwd, path, safefs.ForReading)
	if err != nil {
		return nil, 0, err
	}
	f := os.NewFile(uintptr(fd), path)
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		return f, info.Size(), nil
	}
	f.Close()
	return nil, 0, safefs.ErrNotRegular
}

// largeFile brings home an object of Git LFS whose content fits its name.
func (r route) largeFile(name string) error {
	from, _, err := openPlain(filepath.Join(r.from, name))
	if err != nil {
		return safefs.PathError("read", name, err)
	}
	defer from.Close()
	// Git LFS clears that folder of what a kill leaves there.
	temp, path := filepath.Join(r.to, "lfs/tmp", safefs.TempName()), filepath.Join(r.to, name)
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
	if err = errors.Join(err, to.Sync(), to.Close()); err != nil {
		return err
	} else if hex.EncodeToString(sum.Sum(nil)) != filepath.Base(name) {
		return safefs.PathError("check", name, unix.EBADMSG)
	}
	return errors.Join(os.Rename(temp, path), flush(r.to, filepath.Dir(name)))
}
