package refs

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// copyDir is the path, in git's box, of a git directory that exists only in memory.
const copyDir = "/.repository"

// startCopy starts git on an empty repository to which it adds some files of a view. The copy has the view's format,
// and borrows the objects that the real repository has now. Close its Box.
func (r Repository) startCopy(ctx context.Context, v View, files map[string]string) (hostgit.Repository, error) {
	git, err := r.Git()
	if err != nil {
		return hostgit.Repository{}, err
	}
	files["HEAD"], files["refs/none"], files["objects/info/alternates"] = "ref: refs/heads/main\n", "", ""
	files["config"] = hostgit.FormatOnly(v.Text(tree.Join(r.Dir, "config")))
	objects := r.objectFolders(v)
	for _, folder := range objects {
		files["objects/info/alternates"] += folder.Path + "\n"
	}
	box, err := git.Start(ctx, append(objects, hostgit.Folder{Path: copyDir, Files: files})...)
	return box.In(copyDir), err
}

// readTables fills in a state from a reftable. Only git can read that format.
func (r Repository) readTables(ctx context.Context, v View, s *State) error {
	g, err := r.startCopy(ctx, v, r.tableFiles(v))
	if err != nil {
		return err
	}
	defer g.Box.Close()
	listed, err := g.Run(ctx, "", "for-each-ref", "--include-root-refs", "--format=%(refname) %(objectname) %(symref)")
	if err != nil {
		return err
	}
	for line := range strings.Lines(listed) {
		if fields := strings.Fields(line); len(fields) > 1 {
			s.Values[fields[0]] = fields[len(fields)-1]
		}
	}
	if s.Values["HEAD"] == "" { // its branch has no commit yet
		s.Values["HEAD"] = readRef(ctx, g, "HEAD")
	}
	if s.Values[Stash] != "" {
		s.Stashes = readStashes(ctx, g)
	}
	s.Heads[""] = s.Values["HEAD"]
	for _, name := range v.Worktrees(r.Dir) {
		s.Heads[name] = readRef(ctx, g, "worktrees/"+name+"/HEAD")
	}
	return ctx.Err()
}

// tableFiles returns the reftables of the repository and of its worktrees, by their paths in the git directory.
func (r Repository) tableFiles(v View) map[string]string {
	files := map[string]string{}
	stacks := []string{"reftable"}
	for _, name := range v.Worktrees(r.Dir) {
		stacks = append(stacks, "worktrees/"+name+"/reftable")
	}
	for _, stack := range stacks {
		list := v.Text(tree.Join(r.Dir, stack+"/tables.list"))
		files[stack+"/tables.list"] = list
		for table := range strings.FieldsSeq(list) {
			if name := stack + "/" + filepath.Base(table); v.Root.Find(tree.Join(r.Dir, name)).HasContent() {
				files[name] = v.Text(tree.Join(r.Dir, name))
			}
		}
	}
	return files
}

// readRef returns the name in a symbolic ref, or else the value of the ref, or "".
func readRef(ctx context.Context, g hostgit.Repository, name string) string {
	out, err := g.Line(ctx, "symbolic-ref", "--quiet", name)
	if err != nil {
		out, _ = g.Line(ctx, "rev-parse", "--verify", "--quiet", name)
	}
	return out
}

// readStashes returns as many of the stashes as git can list.
func readStashes(ctx context.Context, g hostgit.Repository) (entries []Entry) {
	out, _ := g.Run(ctx, "", "log", "--walk-reflogs", "--format=%H %gs", Stash, "--")
	for line := range strings.Lines(out) {
		id, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		entries = append(entries, Entry{id, message})
	}
	slices.Reverse(entries)
	return entries
}
