package profile

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/nsbox/nsbox/session/internal/home"
)

// Chats describes an agent's folder of chats, which it names after the working folder, and which
// the box shares with the host. Every field is optional.
type Chats struct {
	Files     string   // where in that folder the chats are
	Memory    string   // the name in it that all worktrees share, so it lies in the main worktree's folder
	Worktrees string   // where in the project the agent makes worktrees
	Backups   string   // the folder in the home with each chat's backups of files
	PerFork   []string // more folders of chats in the home, of which each fork has its own

	// Unshared is where the host has chats that no box sees, and ResumedBy the arguments that would look for them.
	Unshared  string
	ResumedBy []string
}

// namings are the ways in which agents turn a path into a file's name.
var namings = [...]struct {
	placeholder string
	of          func(path string) string
}{
	{"{dir-slug}", slug},
	{"{dir-words}", func(path string) string { return joinWords(path, "") }},
	{"{dir-dashes}", func(path string) string {
		return strings.Map(func(r rune) rune {
			if r == '/' || r == '\\' || r == ':' {
				return '-'
			}
			return r
		}, strings.TrimPrefix(path, "/"))
	}},
	{"{dir-name}", func(path string) string {
		name := joinWords(strings.ToLower(filepath.Base(path)), "._-")
		name = strings.Trim(name[:min(len(name), 40)], "-")
		if strings.Trim(name, ".") == "" {
			return "workspace"
		}
		return name
	}},
	{"{dir-md5}", func(path string) string {
		sum := md5.Sum([]byte(path)) //nolint:gosec // Cursor chose it, for a name
		return hex.EncodeToString(sum[:])
	}},
	{"{dir-hash}", func(path string) string {
		sum := sha256.Sum256([]byte(path))
		return hex.EncodeToString(sum[:6])
	}},
}

func hasPlaceholder(pattern string) bool { return strings.Contains(pattern, "{dir-") }

func expand(pattern, dir string) string {
	for _, n := range namings {
		if strings.Contains(pattern, n.placeholder) {
			pattern = strings.ReplaceAll(pattern, n.placeholder, n.of(dir))
		}
	}
	return pattern
}

// ChatFolders returns the folder in the home that holds a shared folder for each
// working folder, and the function that names those. Name is nil if there is none.
func (p *Profile) ChatFolders() (root string, name func(dir string) string) {
	i := slices.IndexFunc(p.entries, func(e home.Entry) bool {
		return e.Kind == home.Share && hasPlaceholder(filepath.Base(e.Path)) && !hasPlaceholder(filepath.Dir(e.Path))
	})
	if i < 0 {
		return "", nil
	}
	root, pattern := filepath.Split(p.entries[i].Path)
	return filepath.Clean(root), func(dir string) string { return expand(pattern, dir) }
}

func isAlphanumeric(r rune) bool { return r|0x20 >= 'a' && r|0x20 <= 'z' || r >= '0' && r <= '9' }

// joinWords puts one "-" between the runs of ASCII letters, digits and extra.
func joinWords(text, extra string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune(extra, r) })
	return strings.Trim(strings.Join(words, "-"), "-")
}

// slug turns a path into one file name as a JavaScript program would: each
// UTF-16 unit but ASCII letters and digits becomes "-", and a name of over 200
// is cut there and ends in a hash of the path.
func slug(path string) string {
	var name []byte
	var hash int32
	for _, unit := range utf16.Encode([]rune(path)) {
		hash = 31*hash + int32(unit)
		if !isAlphanumeric(rune(unit)) {
			unit = '-'
		}
		name = append(name, byte(unit))
	}
	if len(name) <= 200 {
		return string(name)
	}
	return string(name[:200]) + "-" + strconv.FormatInt(max(int64(hash), -int64(hash)), 36)
}
