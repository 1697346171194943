package repo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Own is the box's own part of one git directory: its private settings, its hooks, and the
// names that nsbox does not know. The host's git never reads it. It lasts for the project.
type Own struct {
	// GitDir is the real git directory.
	GitDir string
	// Dir is the folder of the private files, which lie as they would in GitDir. It is made when
	// first needed. Its config files have nsbox's own format, so never show them to the box.
	Dir string

	file string // the config file that the methods mean, if not "config"
}

// OwnOf returns a project's own part of a git directory. For a git directory beneath
// another, such as a submodule's, Dir is at the same place beneath the other's Dir.
func OwnOf(stateDir, project, gitDir string) Own {
	root, key := ownRoot(stateDir, project)
	return Own{GitDir: gitDir, Dir: filepath.Join(root, exchange(gitDir, project, key))}
}

// ownRoot returns the folder that holds a project's own parts, and the key under which its state is filed.
// Each part lies at the path that its git directory had when the project was at its key, and so follows a move.
func ownRoot(stateDir, project string) (root, key string) {
	key = state.Key(stateDir, project)
	return filepath.Join(Folder(stateDir), "own", state.ProjectName(key)), key
}

// exchange moves a path that lies in one of two folders to the same place in the other. The first folder is tried first.
func exchange(path, first, second string) string {
	switch {
	case hostpath.Within(first, path):
		return second + path[len(first):]
	case hostpath.Within(second, path):
		return first + path[len(second):]
	}
	return path
}

// Folder returns the real path of git's part of the state folder. The user may keep it on another disk, behind a link.
func Folder(stateDir string) string {
	git := filepath.Join(stateDir, "git")
	if fd, err := safefs.Open(safefs.Cwd, git, unix.O_PATH); err == nil {
		unix.Close(fd)
	} else if errors.Is(err, unix.ELOOP) {
		real, _ := filepath.EvalSymlinks(git) // it may not exist yet
		return cmp.Or(real, git)
	}
	return git
}

// At returns the Own whose methods mean another config file, given its path in the
// git directory, such as "config.worktree" or "modules/lib/config".
func (o Own) At(path string) Own {
	folder, file := filepath.Split(path)
	return Own{filepath.Join(o.GitDir, folder), filepath.Join(o.Dir, folder), file}
}

func (o Own) name() string { return cmp.Or(o.file, "config") }

// Config returns the text that the box reads: the real text without credentials, and with the
// private settings. If there is neither a real file nor a private setting, the error is ENOENT.
func (o Own) Config() ([]byte, error) {
	file, err := safefs.ReadFile(safefs.Cwd, filepath.Join(o.GitDir, o.name()), maxFile)
	if err != nil && !safefs.Missing(err) {
		return nil, err
	}
	c, invalid := o.load(string(file.Data))
	if invalid != nil {
		return []byte(withoutLogins(string(file.Data))), nil //nolint:nilerr // git says what is wrong with it, as on the host
	}
	if err != nil && len(c.private) == 0 {
		return nil, unix.ENOENT
	}
	return []byte(gitconfig.Rewrite(c.text, c.private)), nil
}

// HasSettings reports whether a box may have left private settings. It is much cheaper than [Own.Config].
func (o Own) HasSettings() bool { return unix.Access(filepath.Join(o.Dir, o.name()), unix.F_OK) == nil }

// Publish takes the version of the config that the box opened, and the one that it wrote. Of the
// keys that differ, the harmless ones pass to the real config, and the rest become private settings.
// Publish takes git's lock on the real config itself, so the box's lock must be a private one.
// A text that git would refuse gives [gitconfig.ErrSyntax], and a lock that another process keeps gives EEXIST.
func (o Own) Publish(opened, written []byte) error {
	before, errBefore := gitconfig.ParseKeys(string(opened))
	after, errAfter := gitconfig.ParseKeys(string(written))
	changes := before.ChangesTo(after)
	isNew := readEntry(o.GitDir+"/worktrees").kind == absent && safefs.Missing(unix.Access(o.GitDir+"/index", unix.F_OK))
	if !isNew {
		delete(changes, "extensions.refstorage") // whichever side had it would look for its refs where they are not
	}
	if err := errors.Join(errBefore, errAfter); err != nil || len(changes) == 0 {
		return err
	}
	return o.update(func(c config) (passed gitconfig.Keys) {
		c.gitDir, c.isNew = o.GitDir, isNew
		now := maps.Clone(c.visible)
		maps.Copy(now, c.private)
		wanted := gitconfig.Keys{}
		for key, list := range changes {
			wanted[key] = merge(before[key], list, now[key])
			c.private[key] = wanted[key]
		}
		return c.passing(wanted)
	})
}

// merge applies the box's change from before to after to the values that a key has now,
// which differ from before if the user changed the same key meanwhile.
func merge(before, after, now gitconfig.Values) gitconfig.Values {
	if now.Same(before) {
		return after
	}
	merged := slices.DeleteFunc(slices.Clone(now), func(s gitconfig.Setting) bool { return before.Has(s) && !after.Has(s) })
	for _, s := range after {
		if !before.Has(s) && !merged.Has(s) {
			merged = append(merged, s)
		}
	}
	return merged
}

// config is a config file as both sides have it.
type config struct {
	real    gitconfig.Keys // what the host's git reads
	text    string         // the real text without credentials
	visible gitconfig.Keys // the settings in that text
	private gitconfig.Keys // the keys that are different in the box

	gitDir string
	isNew  bool // the repository has no index yet
}

// An override is a private key, as it is stored in the JSON file that has the name of the config.
type override struct {
	Key      words.Exact `json:"key"`
	Settings words.Exact `json:"settings"` // as a config file; empty if the box removed the key
	// Replaces is the hash of the real values that the box saw. If the user changes them, theirs count again.
	Replaces string `json:"replaces"`
}

func hashOf(v gitconfig.Values) string {
	sum := sha256.Sum256([]byte(v.Text()))
	return hex.EncodeToString(sum[:8])
}

// load combines the text of the real config with the private keys.
func (o Own) load(text string) (c config, err error) {
	if c.real, err = gitconfig.ParseKeys(text); err != nil {
		return c, err
	}
	c.text, c.private = withoutCredentials(text), gitconfig.Keys{}
	if c.visible, err = gitconfig.ParseKeys(c.text); err != nil {
		return c, err
	}
	var overrides []override
	// Without a readable file the box has the real settings, which is safe.
	if text := readText(filepath.Join(o.Dir, o.name())); text != "" && json.Unmarshal([]byte(text), &overrides) == nil {
		for _, one := range overrides {
			key := string(one.Key)
			if parsed, err := gitconfig.ParseKeys(string(one.Settings)); err == nil && one.Replaces == hashOf(c.visible[key]) {
				c.private[key] = parsed[key]
			}
		}
	}
	return c, nil
}

// update lets change alter the private keys, and writes those that it returns to the real config.
func (o Own) update(change func(config) (passed gitconfig.Keys)) error {
	own, err := safefs.MkdirAll(o.Dir, safefs.ForListing)
	if err != nil {
		return err
	}
	defer safefs.Release(own)
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	if safefs.Lock(ctx, own) != nil { // another box of the project has it
		return unix.EEXIST
	}
	var private []byte
	err = ReplaceLocked(filepath.Join(o.GitDir, o.name()), unix.Timespec{}, func(old []byte) ([]byte, error) {
		c, err := o.load(string(old))
		if err != nil {
			return nil, err
		}
		passed := change(c)
		overrides := []override{}
		for _, key := range c.private.Sorted() {
			if _, passes := passed[key]; !passes && !c.private[key].Same(c.visible[key]) {
				overrides = append(overrides, override{words.Exact(key), words.Exact(c.private[key].Text()), hashOf(c.visible[key])})
			}
		}
		private, _ = json.Marshal(overrides) // no field can fail
		text := gitconfig.Rewrite(string(old), passed)
		if _, err := gitconfig.Parse(text); err != nil || max(len(private), len(text)) > maxFile {
			return nil, unix.EFBIG
		}
		if len(passed) == 0 {
			return nil, nil
		}
		return []byte(text), nil
	})
	if err != nil {
		return err
	}
	return safefs.Replace(own, o.name(), private, safefs.Attributes{})
}
