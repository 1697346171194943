package repo

import (
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A Class says what git keeps in a file. It decides how the file comes home from a private repository.
type Class uint8

// The classes. nsbox reads the content of those from Ref on.
const (
	Unknown   Class = iota // hooks and all unlisted names, which stay in the box's [Own]
	Transient              // locks, reflogs and caches, which go with the session
	Object                 // git, or the hash of an LFS file, vouches for each
	Ref                    // arrives by its value
	Config                 // its harmless keys arrive
	Index                  // arrives unless it leads git into a repository that the box has made
	Pointer                // joins a worktree's record to its folder and its repository
	Operation              // belongs to an unfinished merge, rebase or bisection, and arrives with HEAD
	Plain                  // arrives unless the user has changed it too
)

// A Rule says what a view does when the box writes a file.
type Rule uint8

// The rules.
const (
	Refused Rule = iota // the write fails
	Private             // the box gets a file of its own
	Shared              // the box writes the real file
	Checked             // the host gets a copy, once the content has passed its check
)

// A Use says how nsbox treats a name in a git directory.
type Use struct {
	Class  Class
	Rule   Rule
	Folder string // the listed folder that the name is, or lies in; "" for a single file

	// A checked file may have one of these. The config, the index and pointers need more than their text to be judged.
	Valid  func(text string) bool   // reports whether the host may have the text
	Disarm func(text string) string // returns the part of the text that the host may have
}

// HostFolder is where a private repository shows the host's objects, read-only.
const HostFolder = "nsbox-host"

// uses lists every name that a box may pass to the host. A final slash stands for a folder with all that is in it.
var uses = sync.OnceValue(func() map[string]Use {
	rows := map[string]Use{
		"objects/ lfs/objects/": {Class: Object, Rule: Shared},

		"logs/ lfs/tmp/ lfs/incomplete/ lfs/cache/ lfs/logs/ lfs/bad/":      {Class: Transient, Rule: Shared},
		"objects/info/ info/refs gc.pid gc.log packed-refs.new":             {Class: Transient, Rule: Shared},
		"lfs/ fsmonitor--daemon/ fsmonitor--daemon.ipc " + HostFolder + "/": {Class: Transient, Rule: Private},

		"HEAD":                 {Class: Ref, Rule: Checked, Valid: ValidHead},
		"refs/":                {Class: Ref, Rule: Checked, Valid: StaysInRefs},
		"packed-refs":          {Class: Ref, Rule: Checked}, // git itself refuses a name there that leads out of refs/
		"reftable/":            {Class: Ref, Rule: Shared},
		"reftable/tables.list": {Class: Ref, Rule: Checked, Valid: namesOnlyTables},

		"config config.worktree": {Class: Config, Rule: Checked},
		"index":                  {Class: Index, Rule: Checked},
		"commondir gitdir":       {Class: Pointer, Rule: Checked},

		"rebase-merge/ rebase-apply/ sequencer/ NOTES_MERGE_WORKTREE/ MERGE_MODE MERGE_MSG SQUASH_MSG": {Class: Operation, Rule: Shared},
		"BISECT_ANCESTORS_OK BISECT_FIRST_PARENT BISECT_LOG BISECT_NAMES BISECT_RUN BISECT_TERMS":      {Class: Operation, Rule: Shared},

		"MERGE_HEAD CHERRY_PICK_HEAD REBASE_HEAD REVERT_HEAD BISECT_HEAD":                    {Class: Operation, Rule: Checked, Valid: StaysInRefs},
		"AUTO_MERGE MERGE_AUTOSTASH BISECT_EXPECTED_REV NOTES_MERGE_REF NOTES_MERGE_PARTIAL": {Class: Operation, Rule: Checked, Valid: StaysInRefs},

		"BISECT_START": {Class: Operation, Rule: Checked, Valid: isNoOption},
		"MERGE_RR":     {Class: Operation, Rule: Checked, Disarm: disarmRerere},
		"rebase-merge/git-rebase-todo sequencer/todo": {Class: Operation, Rule: Checked, Disarm: disarmTodo},
		"rebase-merge/strategy rebase-apply/strategy": {Class: Operation, Rule: Checked, Disarm: disarmStrategy},
		"rebase-merge/update-refs":                    {Class: Operation, Rule: Checked, Disarm: keepIfEach(isRefOrObject)},
		"rebase-merge/refs-to-delete":                 {Class: Operation, Rule: Checked, Disarm: keepIfEach(isLabel)},
		"rebase-apply/apply-opt":                      {Class: Operation, Rule: Checked, Disarm: keepIfEach(isOptionOfAm)},
		"sequencer/opts":                              {Class: Operation, Rule: Checked, Disarm: disarmSequencerOptions},

		"COMMIT_EDITMSG TAG_EDITMSG NOTES_EDITMSG FETCH_HEAD locked shallow info/exclude info/sparse-checkout": {Class: Plain, Rule: Shared},
	}
	byName := make(map[string]Use, 80)
	for names, use := range rows {
		for name := range strings.FieldsSeq(names) {
			name, isFolder := strings.CutSuffix(name, "/")
			if use.Folder = ""; isFolder {
				use.Folder = name
			}
			byName[name] = use
		}
	}
	return byName
})

// UseOf returns the use of a path in a git directory. The longest listed name decides.
func UseOf(path string) Use {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '/') {
		if use, listed := uses()[path[:end]]; listed && (use.Folder != "" || end == len(path)) {
			if use.Rule == Shared && use.Class >= Ref && end < len(path) && isWayAround(path) {
				return Use{Class: Transient, Rule: Refused, Folder: use.Folder}
			}
			return use
		} else if listed { // the box has made a folder in the place of one of git's files
			return Use{Class: Transient, Rule: Private}
		}
	}
	if strings.HasSuffix(path, "_HEAD") && strings.Trim(path, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == "" { // such as ORIG_HEAD
		return Use{Class: Plain, Rule: Checked, Valid: StaysInRefs}
	}
	return Use{Rule: Private}
}

// isWayAround reports whether a name in the folder of the reftables or of an operation could get past the checks. A file
// system that ignores case could take it for a checked file, or it could turn its folder into a git directory.
func isWayAround(path string) bool {
	path = strings.TrimSuffix(strings.ToLower(path), ".lock")
	isNotASCII := func(c rune) bool { return c > unicode.MaxASCII }
	return uses()[path].Rule == Checked || strings.ContainsFunc(path, isNotASCII) || slices.ContainsFunc(strings.Split(path, "/"), MakesGitDir)
}

// MakesGitDir reports whether a name helps to make its folder a git directory, or is one that git obeys there.
func MakesGitDir(name string) bool {
	return slices.ContainsFunc([]string{"objects", "commondir", "config", "config.worktree", "hooks"}, func(other string) bool { return strings.EqualFold(name, other) })
}

// StashLog is the one reflog that holds work, since it is the list of stashes.
const StashLog = "logs/refs/stash"

// ClassOf returns the class of a path. Unlike [UseOf], it does not expect the caller to have dealt with locks.
func ClassOf(path string) Class {
	switch {
	case strings.HasSuffix(path, ".lock") || strings.HasPrefix(path, safefs.TempPrefix):
		return Transient
	case strings.HasPrefix(path, "sharedindex.") && !strings.Contains(path, "/"):
		return Index
	case path == StashLog:
		return Ref
	}
	return UseOf(path).Class
}
