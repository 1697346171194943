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
	root := ownRoot(stateDir, project)
	// What cannot be read is not offered, and the walk follows no link.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		folder, name := filepath.Split(strings.TrimPrefix(path, root))
		if err != nil || entry.IsDir() || hostpath.Within(stateDir, folder) { // a fork's settings act on nothing of the user's
			return nil //nolint:nilerr // the rest still counts
		}
		var found []Change
		if gitDir := filepath.Clean(folder); (name == "config" || name == "config.worktree") && isRepository(gitDir) {
			found = OwnOf(stateDir, project, gitDir).At(name).settings()
		} else if gitDir := filepath.Dir(gitDir); filepath.Base(folder) == "hooks" && isRepository(gitDir) {
			found = OwnOf(stateDir, project, gitDir).hook(name)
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

// settings makes one change of each private key. Those of one remote, filter or the like make sense only together.
func (o Own) settings() (all []Change) {
	path := filepath.Join(o.GitDir, o.name())
	c, _ := o.load(readEntry(o.GitDir, o.name()).data) // with a broken config there is nothing to offer
	groups, subjects := map[string]keys{}, []string{}
	for _, key := range c.private.sorted() {
		subject := key
		if section, sub, _, hasSub := (gitconfig.Setting{Key: key}).Parts(); hasSub {
			subject = section + "." + sub
		} else if key == "core.worktree" && strings.Contains(o.GitDir, "/modules/") {
			continue // git gives it to each submodule, and on the host does without it
		}
		if groups[subject] == nil {
			groups[subject], subjects = keys{}, append(subjects, subject)
		}
		groups[subject][key] = c.private[key]
	}
	for _, subject := range subjects {
		var detail strings.Builder
		group := groups[subject]
		for _, key := range group.sorted() {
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
			Accept:  func() error { return safefs.PathError("write", path, o.update(func(config) keys { return group })) },
		})
	}
	return all
}

// hook returns the change for a hook that git would run, and that the user can read.
func (o Own) hook(name string) []Change {
	path := filepath.Join(o.GitDir, "hooks", name)
	own, real := readEntry(o.Dir+"/hooks", name), readEntry(o.GitDir+"/hooks", name)
	detail := own.data
	switch {
	case strings.HasSuffix(name, ".sample"), strings.HasPrefix(name, safefs.TempPrefix):
		return nil
	case own.kind == real.kind && own.data == real.data && own.mode&0o100 <= real.mode&0o100:
		return nil
	case own.kind == link:
		detail = fmt.Sprintf("a link to %q\n", own.data)
	case own.kind != file || own.mode&0o100 == 0 || !utf8.ValidString(own.data):
		return nil
	}
	accept := func() error {
		if err := os.Mkdir(filepath.Dir(path), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		hooks, err := openDir(filepath.Dir(path))
		if err != nil {
			return err
		}
		defer hooks.close()
		if own.kind == link {
			err = safefs.ReplaceLink(hooks.fd, name, own.data)
		} else {
			err = safefs.Replace(hooks.fd, name, []byte(own.data), safefs.Attributes{Mode: 0o755})
		}
		if private, failed := openDir(o.Dir + "/hooks"); err == nil && failed == nil {
			_ = unix.Unlinkat(private.fd, name, 0) // if it stays, it only hides the user's later edits from the box
			private.close()
		}
		return safefs.PathError("write", path, err)
	}
	return []Change{{Request: newRequest(path, fmt.Sprint(path, own.kind), fmt.Sprintf("the box made its own version of the hook %q", path), detail), Accept: accept}}
}
