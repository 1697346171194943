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
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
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
	return Own{GitDir: gitDir, Dir: filepath.Join(ownRoot(stateDir, project), gitDir)}
}

func ownRoot(stateDir, project string) string {
	return filepath.Join(Folder(stateDir), "own", state.ProjectName(project))
}

// Folder returns the real path of git's part of the state folder.
func Folder(stateDir string) string {
	git := filepath.Join(stateDir, "git")
	if real, err := filepath.EvalSymlinks(git); err == nil { // the user may keep it on another disk
		git = real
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
	return []byte(rewrite(c.shown, c.private)), nil
}

// Publish takes the version of the config that the box opened, and the one that it wrote. Of the
// keys that differ, the harmless ones pass to the real config, and the rest become private settings.
// Publish takes git's lock on the real config itself, so the box's lock must be a private one.
// A text that git would refuse gives [gitconfig.ErrSyntax], and a lock that stays gives EEXIST.
func (o Own) Publish(opened, written []byte) error {
	before, errBefore := parseKeys(string(opened))
	after, errAfter := parseKeys(string(written))
	changes := before.changesTo(after)
	if !o.isNew() {
		delete(changes, "extensions.refstorage") // either side would then look for its refs where they are not
	}
	if err := errors.Join(errBefore, errAfter); err != nil || len(changes) == 0 {
		return err
	}
	return o.update(func(c config) (passed keys) {
		c.isNew = o.isNew()
		now := maps.Clone(c.seen)
		maps.Copy(now, c.private)
		wanted := keys{}
		for key, list := range changes {
			wanted[key] = merge(before[key], list, now[key])
			c.private[key] = wanted[key]
		}
		return o.passing(c, wanted)
	})
}

// merge applies the box's change from before to after to the values that a key has now,
// which differ from before if the user changed the same key meanwhile.
func merge(before, after, now values) values {
	if now.same(before) {
		return after
	}
	merged := slices.DeleteFunc(slices.Clone(now), func(s gitconfig.Setting) bool { return before.has(s) && !after.has(s) })
	for _, s := range after {
		if !before.has(s) && !merged.has(s) {
			merged = append(merged, s)
		}
	}
	return merged
}

// config is a config file as both sides have it.
type config struct {
	real    keys   // what the host's git reads
	shown   string // the real text without credentials
	seen    keys   // the settings in that
	private keys   // the keys that are different in the box
	isNew   bool   // the repository has no index yet
}

// override is a private key in its file.
type override struct {
	Key      words.Exact `json:"key"`
	Settings words.Exact `json:"settings"` // as a config file; empty if the box removed the key
	// Replaces is the hash of the real values that the box saw. If the user changes them, theirs count again.
	Replaces string `json:"replaces"`
}

func (v values) hash() string {
	sum := sha256.Sum256([]byte(v.text()))
	return hex.EncodeToString(sum[:8])
}

func (o Own) load(text string) (c config, err error) {
	if c.real, err = parseKeys(text); err != nil {
		return c, err
	}
	c.shown, c.private = withoutCredentials(text), keys{}
	if c.seen, err = parseKeys(c.shown); err != nil {
		return c, err
	}
	var overrides []override
	// Without a readable file the box has the real settings, which is safe.
	if file, err := safefs.ReadFile(safefs.Cwd, filepath.Join(o.Dir, o.name()), maxFile); err == nil && json.Unmarshal(file.Data, &overrides) == nil {
		for _, one := range overrides {
			key := string(one.Key)
			if parsed, err := parseKeys(string(one.Settings)); err == nil && one.Replaces == c.seen[key].hash() {
				c.private[key] = parsed[key]
			}
		}
	}
	return c, nil
}

// update lets change alter the private keys, and writes those that it returns to the real config.
func (o Own) update(change func(config) (passed keys)) error {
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
		for _, key := range c.private.sorted() {
			if _, passes := passed[key]; !passes && !c.private[key].same(c.seen[key]) {
				overrides = append(overrides, override{words.Exact(key), words.Exact(c.private[key].text()), c.seen[key].hash()})
			}
		}
		private, _ = json.Marshal(overrides) // no field can fail
		text := rewrite(string(old), passed)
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

// passing returns those of the box's changes that may reach the host.
func (o Own) passing(c config, changes keys) keys {
	passed := keys{}
	// agreed reports whether a key will be the same on both sides.
	agreed := func(key string) bool {
		_, passes := passed[key]
		list, isPrivate := c.private[key]
		return passes || !isPrivate || list.same(c.seen[key])
	}
	// Git takes the name of a remote that has no URL for a path, where the box could put a repository.
	isRemote := func(name string) bool {
		url := "remote." + name + ".url"
		return agreed(url) && len(c.real[url])+len(passed[url]) > 0
	}
	// A box can add a remote, so a branch gets only one that the user's push goes to anyway.
	remotes, tracked := c.real.remotes()
	isUsual := func(name string) bool {
		return name == "origin" || tracked[name] || remotes == 0 || remotes == 1 && len(passed["remote."+name+".url"]) == 0
	}
	mayPass := func(key string, list values) bool {
		section, sub, name, hasSub := gitconfig.Setting{Key: key}.Parts()
		class, had := classOf(gitconfig.Setting{Key: key}), c.real[key]
		switch {
		case !had.same(c.seen[key]):
			return false // the user's credentials would go
		case section == "remote" && hasSub && name == "url":
			// A remote that exists keeps its URL, which says where the user's push goes.
			// Without an upstream, that goes to origin.
			return len(had) == 0 && sub != "" && !strings.ContainsAny(sub, ":/.") && all(list, harmless) && (sub != "origin" || remotes == 0)
		case section == "remote" && hasSub && !isRemote(sub):
			return false
		case class == "remote":
			return (len(had) == 0 || len(list) == 0) && all(list, func(s gitconfig.Setting) bool { return s.Value == "." || isRemote(s.Value) && isUsual(s.Value) })
		case section == "branch" && name == "merge":
			// With push.default=upstream, this names the branch that a push changes.
			return agreed("branch."+sub+".remote") && (len(had) == 0 || all(list, func(s gitconfig.Setting) bool { return s.Value == "refs/heads/"+sub }))
		case section == "submodule" && hasSub && name == "gitdir":
			return len(had) == 0 && all(list, func(s gitconfig.Setting) bool { return o.beneathModules(s.Value) })
		case key == "extensions.objectformat" && !c.isNew:
			return false // the same index would then hold other entries
		}
		return all(list, harmless) && (class == "url" || all(had, harmless))
	}
	// A branch's settings depend on its remote, and a remote's on its URL.
	for _, suffix := range [...]string{".url", ".remote", ""} {
		for key, list := range changes {
			if strings.HasSuffix(key, suffix) && !list.same(c.seen[key]) && mayPass(key, list) {
				passed[key] = list
			}
		}
	}
	return passed
}

// remotes returns how many remotes a config has, and those that a branch tracks.
func (k keys) remotes() (count int, tracked map[string]bool) {
	tracked = map[string]bool{}
	for _, list := range k {
		switch section, _, name, _ := list[0].Parts(); section + " " + name {
		case "remote url":
			count++
		case "branch remote":
			tracked[list[len(list)-1].Value] = true
		}
	}
	return count, tracked
}

func all(list values, test func(gitconfig.Setting) bool) bool {
	return !slices.ContainsFunc(list, func(s gitconfig.Setting) bool { return !test(s) })
}

// isNew reports whether the repository has no index yet.
func (o Own) isNew() bool {
	return readEntry(o.GitDir, "worktrees").kind == absent && safefs.Missing(unix.Access(filepath.Join(o.GitDir, "index"), unix.F_OK))
}

// beneathModules allows the places where git itself puts a submodule's git directory.
func (o Own) beneathModules(value string) bool {
	if !plainPath(value) || !filepath.IsAbs(value) && (filepath.Base(o.GitDir) != ".git" || !strings.HasPrefix(value, ".git/")) {
		return false // a relative path starts at the top of whichever worktree is in use
	}
	rest, ok := strings.CutPrefix(filepath.Clean(from(filepath.Dir(o.GitDir), value)), o.GitDir+"/")
	return ok && (strings.HasPrefix(rest, "modules/") || strings.HasPrefix(rest, "worktrees/") && strings.Contains(rest, "/modules/"))
}
