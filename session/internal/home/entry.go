// Package home builds the home folder of a box from parts of the real one.
//
// [Config.Plan] only reads the host. [Plan.Prepare] fills the sandbox home, and
// [Plan.Watch] keeps login files in step while the box runs. The sandbox home
// is hostile: it is reached only by descriptor, and no link in it is followed.
package home

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"

	"github.com/nsbox/nsbox/session/internal/settings"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Kind says how an [Entry] gets into the box.
type Kind string

// The kinds of entry.
const (
	Share Kind = "share" // the host's path, writable; a folder is made if it is missing
	Read  Kind = "read"  // the host's path, read-only
	Seed  Kind = "seed"  // copied in when missing, or when the host's is newer
	Fresh Kind = "fresh" // copied in at every start
	Login Kind = "login" // the host's at every start, and a renewal goes back
	Own   Kind = "own"   // the sandbox home's folder, in place of the host's in a Read folder
	Apart Kind = "apart" // a part of the sandbox home that each project has for itself, though they share the rest
	Shell Kind = "shell" // a shell's start file, read-only and without its secrets

	Settings Kind = "settings" // a package manager's file, copied in at every start without its credentials
)

// Entry is a part of the real home that a box gets.
type Entry struct {
	Kind Kind

	// Path is relative to the home. A * in it matches any part of a name.
	Path string

	// Host, if set, is where the host has it instead.
	Host string

	// HostWins is set for a Seed that holds the user's settings: a change on the
	// host replaces even a newer copy. Any other may hold a login that the box has renewed.
	HostWins bool

	// Keep names members of a JSON file or tables of a TOML file, each by its
	// path of keys, that hold the user's answers. When a Seed or Fresh copy is
	// replaced they are kept, unless the host's file has its own.
	Keep [][]string

	// Rules, if set, say what a Seed, Fresh or Login copy may hold.
	Rules *settings.Rules

	// Backups are globs for the copies of this file that the agent makes in the home.
	// They are removed when the box may no longer have all that they could hold.
	Backups []string

	// Refuse keeps a member of a Login file from going back if it has one of these texts.
	Refuse []string

	// Return, if set, names the members of a Login file that a renewal changes, in place
	// of the usual ones. Each is a path of keys, in which "*" is any one key.
	Return [][]string

	// Account, if set, says where an agent notes whose login this is: a JSON file in
	// the home, and then the path of keys.
	Account []string
}

// Folder returns the sandbox home that is private to a profile, a project and,
// unless that is empty, one of the user's accounts.
func Folder(stateDir, profile, project, account string) string {
	return filepath.Join(stateDir, "homes", profile, folderName(state.Key(stateDir, project), account), "home")
}

func folderName(project, account string) string {
	sum := sha256.Sum256([]byte(project + account))
	name := filepath.Base(project)
	return name[:min(len(name), 64)] + "-" + hex.EncodeToString(sum[:16])
}
