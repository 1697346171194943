package scope

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A fileChoice says which of the changed files of a git directory go back.
type fileChoice struct {
	*refChoice
	keptSets   map[string]bool
	indexStays bool

	hasNewObjects bool
	madeObjects   bool // some of the new objects are from before the session's end
}

// narrowFiles drops the changes to a repository's files that an undo must not take back.
func narrowFiles(ctx context.Context, chosen *refChoice) {
	c := fileChoice{refChoice: chosen, keptSets: keptSets(chosen.chooser)}
	for _, ch := range c.found.Changes {
		if kind, _ := c.kindOf(ch.Path); kind == object && ch.Before == nil {
			c.hasNewObjects, c.madeObjects = true, c.madeObjects || !ch.Since
		}
	}
	if index := c.ownPath("index"); c.OnlyAgent && c.found.Only.Covers(index) && !c.named(index) && c.Now.Root.Find(index) != nil {
		c.indexStays = !revertIndex(ctx, chosen)
	}
	c.found.Drop(c.stays)
}

// stays reports whether a change stays. It marks as needed those that must go back whoever made them.
func (c fileChoice) stays(ch *compare.Change) bool {
	kind, rest := c.kindOf(ch.Path)
	named, isIndex := c.found.Only.Names(ch.Path), rest == c.inOwnDir("index")
	switch {
	case kind == elsewhere:
		return false
	case kind == object: // a deleted one comes back, and a new one stays unless it is corrupt
		if ch.After == nil && c.before.Reftable && !c.work.ByFile && c.found.Only.Covers(c.Dir) {
			c.work.SeenStashes = c.before.Stashes
		}
		ch.Needed = true
		return ch.Before == nil && !c.Now.IsFalseObject(ch.Path) && !makeWritable(ch)
	case kind == refStore || kind == reflog:
		ch.Needed = true
		return !c.work.ByFile && !c.goesBackAsFile(ch, kind, rest) && !makeWritable(ch)
	case c.OnlyAgent && ch.Before == nil && strings.HasPrefix(filepath.Base(rest), refs.SharedIndex):
		return true // an index that stays may need it, and git removes it once none does
	case strings.HasSuffix(rest, ".lock") && ch.Before != nil && !named:
		return true // git was running during the snapshot, and its lock must not come back
	case !named && c.isNeighbours(ch, rest):
		return true
	case c.OnlyAgent && !named && !ch.Since && c.isUsersSetting(ch, rest):
		if !ch.After.IsDir() {
			c.tellKept(rest, compare.NotTheBoxs)
		}
		return true
	case c.keptSets[filepath.Dir(ch.Path)] && !named && !ch.Risky:
		return true
	case rest == refs.Shallow && c.hasNewObjects && c.mergesShallow(ch):
		return true
	case rest == c.inOwnDir("HEAD") && c.headStays:
		ch.Since = true // so it is kept and named, like any other file that changed later
	case isIndex && c.indexStays:
		return !ch.KeepsItsFile()
	case isIndex && ch.Before != nil:
		ch.Needed, ch.Staged, c.work.Index = true, c.madeObjects || c.OnlyAgent, c.inOwnDir(".")
	}
	ch.Needed = ch.Needed || c.mustGoBack(rest)
	return false
}

// makeWritable turns a change that would stay into one that only gives the owner back the permission to write, if a
// box has taken that away. Git has to write its folders and its reflogs. Objects are always read-only.
func makeWritable(ch *compare.Change) bool {
	isLog := ch.After.HasContent() && strings.Contains("/"+ch.Path, "/logs/")
	if !isLog && !ch.After.IsDir() || ch.After.Mode&0o200 != 0 {
		return false
	}
	writable := *ch.After
	writable.Mode |= 0o200
	if ch.Before != nil && ch.Before.Kind() == writable.Kind() {
		writable.Mode = ch.Before.Mode
	}
	ch.Before, ch.Status, ch.Implied = &writable, compare.Changed, false
	return true
}

// fileSets are the folders of a git directory whose files are valid only together. The reftable among them is a linked
// worktree's own, which is restored as files.
var fileSets = []string{"reftable", "rebase-merge", "rebase-apply", "sequencer"}

// keptSets returns the file sets that a revert leaves whole, because somebody else has written in them.
func keptSets(c *chooser) map[string]bool {
	kept := map[string]bool{}
	for i := range c.found.Changes {
		ch := &c.found.Changes[i]
		if dir := filepath.Dir(ch.Path); c.OnlyAgent && slices.Contains(fileSets, filepath.Base(dir)) && c.changedByOthers(ch) != "" {
			kept[dir] = true
		}
	}
	return kept
}

// mustGoBack reports whether a file goes back whoever changed it.
func (c fileChoice) mustGoBack(rest string) bool {
	if strings.HasSuffix(rest, ".lock") {
		// A lock that a killed git left would block the index and the refs. But during a revert, other boxes may be in
		// the middle of a git command, so it removes a lock only when it finishes an earlier attempt.
		return !c.OnlyAgent || c.Resumed
	}
	// Each of these is one of several files that name each other.
	return strings.Contains(rest, refs.SharedIndex) || strings.HasPrefix(rest, "objects/info/commit-graph") ||
		strings.HasPrefix(rest, "objects/pack/multi-pack-index")
}

// mergesShallow reports whether the list of shallow commits names new ones. Those commits stay in the repository, so
// the list cannot simply go back, and [refs.Work] writes it instead.
func (c fileChoice) mergesShallow(ch *compare.Change) bool {
	if _, noGit := c.Git(); noGit != nil || c.OnlyAgent && ch.Since {
		return false
	}
	c.work.Shallow = c.work.NewShallow(c.Now)
	return len(c.work.Shallow) > 0
}

// goesBackAsFile picks the few changes to the files of refs and reflogs that moving the refs does not take back.
func (c fileChoice) goesBackAsFile(ch *compare.Change, kind kind, rest string) bool {
	top, _, _ := strings.Cut(rest, "/")
	onlyTheModeChanged := ch.Before.IsDir() && ch.After.IsDir() || ch.Before.HasContent() && ch.After.HasContent() && ch.Before.Sum == ch.After.Sum
	if onlyTheModeChanged || top != "refs" && top != "HEAD" && c.named(tree.Join(c.Dir, top)) {
		return true
	}
	if kind == refStore || ch.Before == nil || !c.found.Only.Covers(c.Dir) {
		return false
	}
	// A reflog that only grew stays. One that lost lines, as when its branch was deleted, comes back.
	name := strings.TrimPrefix(rest, "logs/")
	shrank := ch.After == nil || ch.After.Is(tree.File) && ch.After.Size < ch.Before.Size
	isOthers := slices.Contains(c.staying, name) || name == "HEAD" && c.worktree != ""
	return shrank && !isOthers && name != refs.Stash && (!c.OnlyAgent || !ch.Since)
}
