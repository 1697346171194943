package repo

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// maxShown bounds a change that the user is asked to read and accept. A longer one just stays in the box.
const maxShown = 16 << 10

// Change is a setting or a hook that a project's boxes have, and the host has not.
type Change struct {
	Request requests.Request
	Made    time.Time

	// Accept gives the host exactly what the request shows.
	Accept func() error
}

// Changes returns what the user can accept of a project's own part of its git directories.
func Changes(stateDir, project string) (all []Change) {
	root, key := ownRoot(stateDir, project)
	// What cannot be read is not offered, and the walk follows no link.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		dir, name := filepath.Dir(path), filepath.Base(path)
		real := exchange(strings.TrimPrefix(dir, root), key, project)
		if err != nil || entry.IsDir() || hostpath.Within(stateDir, real) { // a fork's settings act on nothing of the user's
			return nil //nolint:nilerr // the rest still counts
		}
		var found []Change
		if ClassOf(name) == Config && isRepository(real) {
			found = Own{real, dir, name}.settings()
		} else if filepath.Base(real) == "hooks" && isRepository(filepath.Dir(real)) {
			found = hookChange(path, filepath.Join(real, name))
		}
		for _, c := range found {
			if info, err := entry.Info(); err == nil && len(c.Request.Detail) <= maxShown {
				c.Made = info.ModTime()
				all = append(all, c)
			}
		}
		return nil
	})
	return all
}

func newRequest(subject, path, text, detail string) requests.Request {
	sum := sha256.Sum256([]byte(path + "\x00" + detail))
	return requests.New(requests.Request{Kind: requests.Git, Subject: subject, Text: text, Detail: detail, Value: hex.EncodeToString(sum[:])})
}

// settings returns a change for each private key. The keys of one remote, filter or the like
// make sense only together, so they share one change.
func (o Own) settings() (all []Change) {
	path := filepath.Join(o.GitDir, o.name())
	c, _ := o.load(readText(path)) // with a broken config there is nothing to offer
	groups, subjects := map[string]gitconfig.Keys{}, []string{}
	for _, key := range c.private.Sorted() {
		subject := key
		if section, sub, _, hasSub := (gitconfig.Setting{Key: key}).Parts(); hasSub {
			subject = section + "." + sub
		} else if key == "core.worktree" && strings.Contains(o.GitDir, "/modules/") {
			continue // git sets it in each submodule, which works on the host without it
		}
		if groups[subject] == nil {
			groups[subject], subjects = gitconfig.Keys{}, append(subjects, subject)
		}
		groups[subject][key] = c.private[key]
	}
	for _, subject := range subjects {
		var detail strings.Builder
		group := groups[subject]
		for _, key := range group.Sorted() {
			for _, s := range group[key] {
				if s.Bare {
					s.Value = "true"
				}
				fmt.Fprintf(&detail, "%s = %q\n", key, s.Value)
			}
			if len(group[key]) == 0 {
				fmt.Fprintf(&detail, "%s is removed\n", key)
			}
		}
		all = append(all, Change{
			Request: newRequest(subject, path, fmt.Sprintf("the box changed %s in its own version of %q", subject, path), detail.String()),
			Accept: func() error {
				return safefs.PathError("write", path, o.update(func(config) gitconfig.Keys { return group }))
			},
		})
	}
	return all
}

// hookChange returns the change for the box's version of a hook, if git would run it and the user can read it.
func hookChange(ownPath, path string) []Change {
	own, real, name := readEntry(ownPath), readEntry(path), filepath.Base(path)
	detail := own.data
	switch {
	case IsSampleHook("hooks/" + name), strings.HasPrefix(name, safefs.TempPrefix):
		return nil
	case own.kind == real.kind && own.data == real.data && (real.executable || !own.executable):
		return nil
	case own.kind == link:
		detail = fmt.Sprintf("a link to %q\n", own.data)
	case !own.executable || !utf8.ValidString(own.data):
		return nil
	}
	accept := func() error {
		if err := os.Mkdir(filepath.Dir(path), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		err := inParent(path, func(hooks int) error {
			if own.kind == link {
				return safefs.ReplaceLink(hooks, name, own.data)
			}
			return safefs.Replace(hooks, name, []byte(own.data), safefs.Attributes{Mode: 0o755})
		})
		if err == nil { // the box's version would hide the user's later edits from the box
			_ = inParent(ownPath, func(hooks int) error { return unix.Unlinkat(hooks, name, 0) })
		}
		return safefs.PathError("write", path, err)
	}
	return []Change{{Request: newRequest(path, fmt.Sprint(path, own.kind), fmt.Sprintf("the box made its own version of the hook %q", path), detail), Accept: accept}}
}

// IsSampleHook reports whether a path in a git directory is one of the examples that git init puts there. Git never runs those.
func IsSampleHook(path string) bool {
	return strings.HasPrefix(path, "hooks/") && strings.HasSuffix(path, ".sample")
}
