package session

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Diff compares two states of a folder: an old one, such as the start of a session, and a new one. Its JSON is what
// nsbox diff --json prints. It keeps the snapshots from being dropped, so close it.
type Diff struct {
	Session Record `json:"session"`
	Turn    int    `json:"turn,omitempty"`
	// Earlier is set if the diff is empty and no session was named. It is the latest session that did change something.
	Earlier *Record `json:"earlier,omitempty"`

	// Path is the folder that was compared. The paths in the following fields are relative to it.
	Path string `json:"path"`
	Counts
	Risky        []string     `json:"risky,omitempty"` // changed paths that can make a tool on the host run commands
	Lost         []Omission   `json:"lost,omitempty"`  // paths that the snapshot left out, and that are gone or changed
	Changes      []Change     `json:"changes"`         // those outside git directories, and the risky ones inside
	Repositories []Repository `json:"repositories"`    // what changed inside git directories
	LeftOut      []Omission   `json:"left_out"`        // all that the snapshot does not hold
	Folded       []Change     `json:"-"`               // what [Diff.Condense] or [Diff.AsCommit] took out of Changes
	Kept         []Kept       `json:"-"`               // what a [Plan] leaves as it is
	Spared       []string     `json:"-"`               // what a [Plan] leaves because it is another worktree's work

	// Parts has a diff for each folder outside the project that the session covers. They have no parts of their own.
	Parts []*Diff `json:"parts,omitempty"`

	// The remaining fields are set only in the project's diff, and not in those of its parts.

	Fork     string  `json:"-"` // the name of the fork, if the old state is the one that the fork was made with
	Beside   []int   `json:"-"` // sessions that ran at the same time, whose changes may count as this one's
	Endless  bool    `json:"-"` // the session's end is not stored, so all changes up to the next session count as its own
	Problems []error `json:"-"` // why some refs could not be compared
	Missed   []error `json:"-"` // why some parts could not be compared
	Options  string  `json:"-"` // what an nsbox command needs after its name to find this project, quoted for a shell

	compared     *snapshot.Diff
	isPlan       bool
	repositories fork.Repositories // of the fork, if Fork is set
}

// Change is a difference at one path. In a [Result], only Path and Status are set.
type Change struct {
	Path    string `json:"path"`
	Status  string `json:"status"`                  // "changed", "added" or "deleted", or "renamed" after [Diff.Condense]
	Risky   bool   `json:"risky,omitempty"`         // the file can make a tool on the host run commands
	LeftOut string `json:"left_out,omitempty"`      // why the content of one state is not known
	Since   bool   `json:"changed_since,omitempty"` // it changed after the session had ended
	User    bool   `json:"user,omitempty"`          // some or all of the change is the user's work

	Old *Entry `json:"old,omitempty"` // nil for a path that was added
	New *Entry `json:"new,omitempty"` // nil for a path that was deleted

	// [Diff.CountLines] sets these three.
	Insertions int  `json:"insertions"`
	Deletions  int  `json:"deletions"`
	Binary     bool `json:"binary,omitempty"` // the file is not text, or is too large to compare by lines

	From   string `json:"-"` // the old path of a renamed file
	Xattrs bool   `json:"-"` // the extended attributes differ
	InGit  bool   `json:"-"` // the path is inside a git directory
	Stays  bool   `json:"-"` // a [Plan] cannot save the path, and so does not touch it

	compared *compare.Change
}

// Entry is what one state has at a path. Changes may share one, so do not modify it.
type Entry struct {
	Type   string `json:"type"` // "file", "folder", "link", "fifo" or "special"
	Mode   string `json:"mode"` // the permissions, as four octal digits
	Size   int64  `json:"size"`
	Target string `json:"target,omitempty"` // of a link
}

// Repository is what changed in one git directory.
type Repository struct {
	Path  string `json:"path"`
	Files int    `json:"files"` // how many of its files were changed, added or deleted
	Refs  []Ref  `json:"refs"`
}

// Ref is a branch, a tag or a HEAD that moved. Old and New are an object's ID, the name of another ref, or "?" for what
// is neither. They are empty where the ref does not exist.
type Ref struct {
	Repository string `json:"-"` // the absolute path of its git directory
	Name       string `json:"name"`
	Old        string `json:"old"`
	New        string `json:"new"`
	Since      bool   `json:"changed_since,omitempty"` // it moved after the session had ended
	User       bool   `json:"user,omitempty"`          // the user moved it last
}

// Omission is a path whose content is not recorded.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"` // such as "too large" or "unreadable"
}

// Errors of [Diff.Hunks].
var (
	// ErrBinary means that a file is not text, or is too large to compare by lines.
	ErrBinary = compare.ErrBinary
	// ErrDamaged means that the stored copy of a file does not match its hash.
	ErrDamaged = store.ErrDamaged
)

// Diff compares the start of the session or the turn with the project as it is now. In a fork, unless Session is set,
// it compares the whole fork with the state that it was made with.
func (h *History) Diff(ctx context.Context) (*Diff, error) {
	diff, err := h.compare(ctx, (*snapshot.Store).Diff)
	if err == nil || len(h.Paths) == 0 || len(h.Request.Options) > 0 {
		return diff, err
	}
	// Apply and drop take the bare name of a fork, so people try that here too.
	if in, f, failed := h.findFork(h.Paths[0]); failed == nil {
		if complete, _ := f.Complete(); complete {
			return nil, hint.Of(err).Hint("for the fork: nsbox diff%s --fork %s", in.OptionsToFindProject(), f.Name)
		}
	}
	return nil, err
}

// Show returns what the agent changed in the session or the turn, without the user's changes or any later ones.
func (h *History) Show(ctx context.Context) (*Diff, error) {
	return h.compare(ctx, (*snapshot.Store).Show)
}

func (h *History) compare(ctx context.Context, find func(*snapshot.Store, context.Context, snapshot.Query) (*snapshot.Diff, error)) (*Diff, error) {
	in, snapshots, paths, err := h.open()
	if err != nil {
		return nil, err
	}
	query, wholeFork := snapshot.Query{ID: h.Session, Turn: h.Turn, Paths: paths}, in.Fork != nil && h.Session == 0
	if wholeFork {
		snapshots, query.ID = in.baseOf(in.Fork, nil), fork.Base
	}
	compared, err := find(snapshots, ctx, query)
	if err != nil {
		return nil, err
	}
	diff := newDiff(in, compared, false)
	if wholeFork {
		diff.Fork, diff.repositories = in.Fork.Name, in.repositoriesOf(in.Fork)
	}
	return diff, nil
}

func newDiff(in stores, compared *snapshot.Diff, isPlan bool) *Diff {
	d := folderDiff(compared, isPlan)
	d.Beside, d.Endless, d.Missed, d.Options = compared.Beside(), compared.Endless(), compared.Missed(), in.OptionsToFind(in.Project.Path)
	for _, part := range compared.Parts {
		d.Parts = append(d.Parts, folderDiff(part, isPlan))
	}
	for _, folder := range compared.Folders() {
		d.Problems = append(d.Problems, folder.Problems()...)
	}
	return d
}

func folderDiff(c *snapshot.Diff, isPlan bool) *Diff {
	d := &Diff{
		Session: recordOf(c.Session), Turn: c.Turn, Path: c.Path, Counts: Counts(c.Counts), Risky: c.Risky,
		Lost: omissionsOf(c.Lost), LeftOut: omissionsOf(c.LeftOut), Repositories: []Repository{}, Spared: c.Spared(), compared: c, isPlan: isPlan,
	}
	if c.Earlier != nil {
		d.Earlier = new(recordOf(*c.Earlier))
	}
	for _, r := range c.Repositories {
		moved := []Ref{}
		for _, ref := range r.Refs {
			moved = append(moved, Ref{filepath.Join(c.Path, r.Path), ref.Name, ref.Old, ref.New, ref.Since, ref.User})
		}
		d.Repositories = append(d.Repositories, Repository{r.Path, r.Files, moved})
	}
	for _, k := range c.Kept() {
		d.Kept = append(d.Kept, Kept{k.Path, string(k.Reason), k.InUse, k.Reason == compare.MayHoldLost})
	}
	d.loadChanges()
	return d
}

func (d *Diff) loadChanges() {
	d.Changes, d.Folded = changesOf(d.compared.Changes), changesOf(d.compared.Folded)
	if d.isPlan { // a diff only counts a change to a repository's config, but the user has to see that a plan writes it
		d.Changes = append(d.Changes, changesOf(d.compared.Settings())...)
	}
}

func changesOf(list []compare.Change) []Change {
	changes, entries := make([]Change, len(list)), entrySet{}
	for i := range list {
		c := &list[i]
		changes[i] = Change{
			Path: c.Path, Status: string(c.Status), Risky: c.Risky, LeftOut: c.LeftOut.String(), Since: c.Since, User: c.User,
			Old: entries.of(c.Before), New: entries.of(c.After),
			Insertions: c.Insertions, Deletions: c.Deletions, Binary: c.Binary,
			From: c.From, InGit: c.InGit(), Stays: c.StaysPut(), compared: c,
			// The first formats of the store have neither a count of links nor extended attributes.
			Xattrs: c.Before != nil && c.After != nil && c.Before.Links != 0 && c.Before.Xattrs != c.After.Xattrs,
		}
	}
	return changes
}

// entrySet lets changes share equal entries. In a large diff those would be a tenth of the memory.
type entrySet map[Entry]*Entry

// of describes a node, and keeps nil.
func (set entrySet) of(n *tree.Node) *Entry {
	if n == nil {
		return nil
	}
	names := map[tree.Kind]string{tree.File: "file", tree.Folder: "folder", tree.Link: "link", tree.FIFO: "fifo"}
	entry := Entry{cmp.Or(names[n.Kind()], "special"), fmt.Sprintf("%04o", n.Perm()), n.Size, n.Target}
	if set[entry] == nil {
		set[entry] = new(entry)
	}
	return set[entry]
}

func omissionsOf(list []tree.Omission) []Omission {
	all := make([]Omission, len(list))
	for i, o := range list {
		all[i] = Omission{o.Path, o.Reason.String()}
	}
	return all
}

// Close lets the snapshots be dropped again. The fields stay valid, but no content can be read afterwards.
func (d *Diff) Close() { d.compared.Close() }

// Folders returns d itself, and then its Parts.
func (d *Diff) Folders() []*Diff { return slices.Concat([]*Diff{d}, d.Parts) }

// Empty reports whether nothing differs, in this folder or in its Parts.
func (d *Diff) Empty() bool { return d.compared.Empty() }

// CountLines reads each file of Changes, and sets its Insertions, Deletions and Binary.
func (d *Diff) CountLines(ctx context.Context) error {
	defer d.loadChanges()
	return d.compared.CountLines(ctx)
}

// Condense shortens Changes for a person to read. It pairs the two paths of each renamed file. Unless paths were named,
// it moves the files that git ignores to Folded, except for risky ones.
func (d *Diff) Condense(ctx context.Context) {
	defer d.loadChanges()
	d.compared.Condense(ctx)
}

// AsCommit moves the files that git would not commit from Changes to Folded, unless they were named. If the patch is being
// written to a file in the project, pass that as patch, and it is left out of Changes.
func (d *Diff) AsCommit(ctx context.Context, patch *os.File) error {
	defer d.loadChanges()
	return d.compared.AsCommit(ctx, patch)
}

// Hunks returns the unified diff of one of Changes, from its first "@@" on. It is empty if the content is the same.
// With Old or New set to nil in the argument, it is the diff that adds or deletes the whole of the other.
func (d *Diff) Hunks(change Change) (string, error) {
	c := change.narrowed()
	if c.Before.HasContent() && c.After.HasContent() && c.Before.Sum == c.After.Sum && c.Before.Sum != (tree.Digest{}) {
		return "", nil // the hashes are known and equal, so it does not matter how large the file is
	}
	return d.compared.Hunks(c)
}

// CopyOld writes the old content of one of Changes to w. The content of a link is its target.
func (d *Diff) CopyOld(w io.Writer, change Change) error {
	old, _ := d.compared.Sides(change.narrowed())
	return old.CopyTo(w)
}

// CopyNew is [Diff.CopyOld] for the new content.
func (d *Diff) CopyNew(w io.Writer, change Change) error {
	_, now := d.compared.Sides(change.narrowed())
	return now.CopyTo(w)
}

// narrowed returns the internal form of the change, without a state that the caller has set to nil.
func (change Change) narrowed() *compare.Change {
	var c compare.Change
	if change.compared != nil {
		c = *change.compared
	}
	if change.Old == nil {
		c.Before = nil
	}
	if change.New == nil {
		c.After = nil
	}
	return &c
}

// ObjectFormat returns the hash by which the folder's repository names its objects: "sha1" or "sha256".
func (d *Diff) ObjectFormat() string {
	if settings, _ := gitconfig.Parse(d.compared.Now().Text(".git/config")); gitconfig.Last(settings, "extensions.objectformat") == "sha256" {
		return "sha256"
	}
	return "sha1"
}
