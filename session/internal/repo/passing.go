package repo

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
)

// passing returns those of the box's changes that may reach the host. A harmless key still stays
// in the box if it would change where the user's push goes, or take away the user's credentials.
func (c config) passing(changes gitconfig.Keys) gitconfig.Keys {
	passed := gitconfig.Keys{}
	// agreed reports whether a key will be the same on both sides.
	agreed := func(key string) bool {
		_, passes := passed[key]
		list, isPrivate := c.private[key]
		return passes || !isPrivate || list.Same(c.visible[key])
	}
	// Git takes the name of a remote that has no URL for a path, where the box could put a repository.
	isRemote := func(name string) bool {
		url := "remote." + name + ".url"
		return agreed(url) && len(c.real[url])+len(passed[url]) > 0
	}
	// A box can add a remote, so a branch gets only one that the user's push goes to anyway.
	remotes, tracked := remotesIn(c.real)
	isUsual := func(name string) bool {
		return name == "origin" || tracked[name] || remotes == 0 || remotes == 1 && len(passed["remote."+name+".url"]) == 0
	}
	mayPass := func(key string, list gitconfig.Values) bool {
		section, sub, name, hasSub := gitconfig.Setting{Key: key}.Parts()
		class, had := keyClass(gitconfig.Setting{Key: key}), c.real[key]
		switch {
		case !had.Same(c.visible[key]):
			return false // the box has not seen the whole value, so it would drop the credentials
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
			return len(had) == 0 && all(list, func(s gitconfig.Setting) bool { return isBeneathModules(c.gitDir, s.Value) })
		case key == "extensions.objectformat" && !c.isNew:
			return false // the same index would then hold other entries
		}
		return all(list, harmless) && (class == "url" || all(had, harmless))
	}
	// A branch's settings depend on its remote, and a remote's on its URL.
	for _, suffix := range [...]string{".url", ".remote", ""} {
		for key, list := range changes {
			if strings.HasSuffix(key, suffix) && !list.Same(c.visible[key]) && mayPass(key, list) {
				passed[key] = list
			}
		}
	}
	return passed
}

// remotesIn returns how many remotes a config has, and those that a branch tracks.
func remotesIn(k gitconfig.Keys) (count int, tracked map[string]bool) {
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

func all(list gitconfig.Values, test func(gitconfig.Setting) bool) bool {
	return !slices.ContainsFunc(list, func(s gitconfig.Setting) bool { return !test(s) })
}

// isBeneathModules allows the places where git itself puts a submodule's git directory.
func isBeneathModules(gitDir, value string) bool {
	if !isPlainPath(value) || !filepath.IsAbs(value) && (filepath.Base(gitDir) != ".git" || !strings.HasPrefix(value, ".git/")) {
		return false // a relative path starts at the top of whichever worktree is in use
	}
	rest, ok := strings.CutPrefix(filepath.Clean(from(filepath.Dir(gitDir), value)), gitDir+"/")
	return ok && (strings.HasPrefix(rest, "modules/") || strings.HasPrefix(rest, "worktrees/") && strings.Contains(rest, "/modules/"))
}
