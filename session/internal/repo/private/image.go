package private

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Limits on what is read of a git directory.
const (
	maxFiles   = 1_000_000
	maxDepth   = 64
	maxFile    = 256 << 20
	maxContent = 1 << 30 // of refs, indexes and the like, together
)

// A file is one name in a git directory.
type file struct {
	stamp    string // changes whenever the file does
	data     string // for the classes that [image.load] reads
	modified unix.Timespec
	special  bool // it is a link, a FIFO or the like
}

// files are those of one git directory, by their paths in it.
type files map[string]file

// An image has the files of a git directory, under ".", and those of the git directories in it,
// under paths such as "modules/lib" and "worktrees/topic".
type image map[string]files

// dirs returns the git directories, each before those in it.
func (im image) dirs() []string { return slices.Sorted(maps.Keys(im)) }

// has reports whether the name of any file passes a test.
func (im image) has(test func(name string) bool) bool {
	for _, all := range im {
		for name := range all {
			if test(name) {
				return true
			}
		}
	}
	return false
}

// A filter picks the files and folders of a git directory that are listed. Path is relative to dir, which is a key of the image.
type filter func(dir, path string) bool

// noFiles lists only the git directories.
func noFiles(string, string) bool { return false }

// mayHoldWork leaves out what never comes home, and would be most of a listing: reflogs, sample hooks and the host's objects.
func mayHoldWork(_, path string) bool {
	isReflog := strings.HasPrefix(path, "logs/") && !hostpath.Within(path, repo.StashLog)
	return path != repo.HostFolder && !isReflog && !repo.IsSampleHook(path)
}

// holdsRefs picks the files that say what the refs of a repository are, with those of its worktrees.
func holdsRefs(dir, path string) bool {
	isStash := dir == "." && hostpath.Within(path, repo.StashLog)
	return repo.CommonOf(dir) == "." && (repo.ClassOf(path) == repo.Ref || path == "config" || path == refs.Shallow || isStash)
}

// topOf returns the first name of a path.
func topOf(path string) string {
	top, _, _ := strings.Cut(path, "/")
	return top
}

// A lister makes an image without content. It follows no link.
type lister struct {
	wants filter
	image image
	count int
}

func list(root string, wants filter) (image, error) {
	l := lister{wants: wants, image: image{}}
	return l.image, l.enter(safefs.Cwd, root, 0, func(fd int, names []string) error { return l.gitDir(fd, names, ".", 0) })
}

// enter calls visit with a folder and its names, unless it is gone or is no folder.
func (l *lister) enter(parent int, name string, depth int, visit func(fd int, names []string) error) error {
	fd, err := safefs.Open(parent, name, safefs.ForListing)
	if safefs.Missing(err) || errors.Is(err, unix.ELOOP) {
		return nil
	} else if err != nil {
		return safefs.PathError("open", name, err)
	}
	defer unix.Close(fd)
	names, err := safefs.List(fd)
	if l.count += len(names); l.count > maxFiles || depth > maxDepth {
		return fmt.Errorf("it has over %d files, or folders over %d deep", maxFiles, maxDepth)
	} else if err != nil && !safefs.Missing(err) {
		return safefs.PathError("list", name, err)
	}
	return visit(fd, names)
}

func (l *lister) gitDir(fd int, names []string, dir string, depth int) (err error) {
	l.image[dir] = files{}
	for _, name := range names {
		if name == "modules" || name == "worktrees" {
			err = l.gitDirsIn(fd, tree.Join(dir, name), depth+1)
		} else if err = l.add(dir, name, fd, depth); errors.Is(err, errWorkingTree) {
			maps.DeleteFunc(l.image[dir], func(path string, _ file) bool { return topOf(path) == name })
			err = nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// gitDirsIn looks at any depth, since the name of a submodule may hold slashes.
func (l *lister) gitDirsIn(parent int, path string, depth int) error {
	return l.enter(parent, filepath.Base(path), depth, func(fd int, names []string) (err error) {
		holdsThem := l.image[filepath.Dir(path)] != nil
		if !holdsThem && slices.Contains(names, "HEAD") {
			return l.gitDir(fd, names, path, depth)
		}
		for _, name := range names {
			if err == nil && !repo.IsRecord(path) {
				err = l.gitDirsIn(fd, path+"/"+name, depth+1)
			}
		}
		return err
	})
}

// errWorkingTree leaves out the worktrees that some people keep in a bare repository.
var errWorkingTree = errors.New("it holds a working tree")

func (l *lister) add(dir, path string, parent, depth int) error {
	var st unix.Stat_t
	name := filepath.Base(path)
	if !l.wants(dir, path) {
		return nil
	} else if name == ".git" && repo.ClassOf(path) == repo.Unknown {
		return errWorkingTree
	} else if err := unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW); safefs.Missing(err) {
		return nil
	} else if err != nil {
		return safefs.PathError("stat", path, err)
	}
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		var stamp []byte
		for _, n := range [...]int64{int64(st.Ino), st.Size, st.Ctim.Nano(), st.Mtim.Nano()} {
			stamp = binary.AppendVarint(stamp, n)
		}
		l.image[dir][path] = file{stamp: string(stamp), modified: st.Mtim, special: st.Mode&unix.S_IFMT != unix.S_IFREG}
		return nil
	}
	return l.enter(parent, name, depth+1, func(fd int, names []string) (err error) {
		for _, name := range names {
			if err == nil {
				err = l.add(dir, path+"/"+name, fd, depth+1)
			}
		}
		return err
	})
}

// signature is the same for two images only if no file has changed in between.
func (im image) signature() string {
	sum := sha256.New()
	for _, dir := range im.dirs() {
		for _, name := range slices.Sorted(maps.Keys(im[dir])) {
			sum.Write(pack(dir, name, im[dir][name].stamp))
		}
	}
	return string(sum.Sum(nil))
}

// load reads the files that arrive by their content. One that is a link or a FIFO is empty.
func (im image) load(root string) error {
	total := 0
	for dir, all := range im {
		for name, f := range all {
			if repo.ClassOf(name) < repo.Ref {
				continue
			}
			read, err := safefs.ReadFile(safefs.Cwd, filepath.Join(root, dir, name), maxFile)
			if total += len(read.Data); total > maxContent {
				err = unix.EFBIG
			}
			if err != nil && !safefs.Missing(err) && !errors.Is(err, unix.ELOOP) && !errors.Is(err, safefs.ErrNotRegular) {
				return safefs.PathError("read", tree.Join(dir, name), err)
			}
			f.data = string(read.Data)
			all[name] = f
		}
	}
	return nil
}

// read returns an image with its content, and whether git left the files alone while they were read.
func read(root string, wants filter) (im image, steady bool, err error) {
	again, err := list(root, wants)
	for try := 0; try < 3 && err == nil && !steady; try++ {
		im = again
		if err = im.load(root); err == nil {
			again, err = list(root, wants)
			steady = again.signature() == im.signature()
		}
	}
	return im, steady, err
}

// changed returns the sorted names of a class whose file differs in after, or is in only one of the two.
func (before files) changed(after files, c repo.Class) (names []string) {
	for name, f := range after {
		old, had := before[name]
		if repo.ClassOf(name) == c && (!had || old.data != f.data || c < repo.Ref && old.stamp != f.stamp) {
			names = append(names, name)
		}
	}
	for name := range before {
		if _, has := after[name]; !has && repo.ClassOf(name) == c {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// checkPlain refuses a link or a FIFO among the files that git will read. Git would wait for ever on a FIFO.
func (all files) checkPlain(isRead func(name string) bool) error {
	for name, f := range all {
		if f.special && isRead(name) {
			return fmt.Errorf("%q is not a plain file", name)
		}
	}
	return nil
}

func isInObjects(name string) bool { return strings.HasPrefix(name, "objects/") }

// view returns a repository of the image as package refs reads it. It has the objects of a real git directory.
func (im image) view(repository, gitDir string) refs.View {
	texts := map[string]string{"objects/info/alternates": lines(repo.Alternates(gitDir)), "refs/none.lock": ""}
	if isPartial(gitDir) {
		texts["objects/pack/some.promisor"] = ""
	}
	for dir, all := range im {
		for name, f := range all {
			if c := repo.ClassOf(name); repo.CommonOf(dir) == repository && (c == repo.Ref || c == repo.Config || name == refs.Shallow) {
				inside, _ := filepath.Rel(repository, dir) // dir is the repository or one of its records
				texts[tree.Join(inside, name)] = f.data
			}
		}
	}
	root := &tree.Node{Meta: tree.Meta{Mode: unix.S_IFDIR}}
	for _, path := range slices.Sorted(maps.Keys(texts)) {
		n := root
		for name := range strings.SplitSeq(path, "/") {
			at, found := slices.BinarySearchFunc(n.Children, name, tree.ByName)
			if n.Mode = unix.S_IFDIR; !found {
				n.Children = slices.Insert(n.Children, at, &tree.Node{Name: name})
			}
			n = n.Children[at]
		}
		n.Mode, n.Size = unix.S_IFREG, int64(len(texts[path]))
	}
	return refs.View{Root: root, Copy: func(to io.Writer, path string, _ *tree.Node) error {
		_, err := io.WriteString(to, texts[path])
		return err
	}}
}

// isPartial reports a partial clone, which lacks objects on purpose.
func isPartial(gitDir string) bool {
	promises, _ := fs.Glob(os.DirFS(gitDir), "objects/pack/*.promisor") // the pattern is valid
	return len(promises) > 0
}

// A side is the refs of a real git directory, as they were read.
type side struct {
	*refs.State
	gitDir string
	git    refs.Repository
	view   refs.View
}

func readSide(ctx context.Context, git hostgit.Lazy, gitDir string) (side, error) {
	s := side{gitDir: gitDir}
	im, _, err := read(gitDir, holdsRefs)
	if err = cmp.Or(err, CheckRefs(gitDir)); err != nil {
		return s, err
	}
	s.git, s.view = refs.Repository{Project: &project.Project{Path: gitDir, GitDir: true}, Dir: ".", Git: git}, im.view(".", gitDir)
	s.State = s.git.Read(ctx, s.view)
	return s, s.Err
}

// readImage returns the refs of a repository in an image. The side lends its objects.
func (s side) readImage(ctx context.Context, im image, repository string) *refs.State {
	return s.git.Read(ctx, im.view(repository, s.gitDir))
}
