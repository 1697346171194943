package plan

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/repo"
)

// Remote is how git in a fork reaches the project. The box gets a mirror of the branches, with the project's objects
// read-only in it, and so sees no config and no hook.
type Remote struct {
	Name   string // empty if there is none
	GitDir string // the project's

	common, config string
}

const (
	remoteDir    = guest.Dir + "/project.git"
	remoteConfig = guest.Dir + "/project.config"

	// remoteSettings take the remote's name. Submodules have no such remote.
	remoteSettings = `[fetch]
	recurseSubmodules = false
[remote "%[1]s"]
	url = ` + remoteDir + `
	uploadpack = "echo {} | ` + guest.Program + ` hook ` + string(guest.Fetch) + ` >&2; git upload-pack"
	fetch = +refs/heads/*:refs/remotes/%[1]s/*
	fetch = +HEAD:refs/remotes/%[1]s/HEAD
	followRemoteHEAD = never
`
)

// planRemote returns the remote of a fork, and adds it to the fork's settings. It is for the fork's own
// repository and its worktrees, and for no other that the box makes.
func planRemote(project string, ofFork *repo.Plan, writable []string) Remote {
	original, gone := repo.NewPlan(project, "", repo.ReadWrite, writable)
	if gone != nil || original.GitDir() == "" || ofFork.GitDir() == "" {
		return Remote{}
	}
	has, _ := gitconfig.Parse(readText(filepath.Join(ofFork.CommonDir(), "config"), 4<<20))
	remote := Remote{Name: "project", GitDir: original.GitDir(), common: original.CommonDir()}
	if gitconfig.Last(has, "remote.project.url") != "" {
		remote.Name = "nsbox-project"
	}
	remote.config = fmt.Sprintf(remoteSettings, remote.Name)
	if slices.ContainsFunc(has, func(s gitconfig.Setting) bool { return strings.HasSuffix(s.Key, ".partialclonefilter") }) {
		remote.config += "\tpromisor = true\n\tpartialclonefilter = blob:none\n" // the project lacks files too
	}
	// A question mark stands for each byte that would mean something in the pattern or in the variable.
	glob := []byte(project)
	for i, c := range glob {
		if strings.IndexByte("*[\\='!\n", c) >= 0 {
			glob[i] = '?'
		}
	}
	for _, dir := range []string{"/.git", "/.git/worktrees/*"} {
		ofFork.ConfigParameters += fmt.Sprintf(" 'includeIf.gitdir:%s%s.path=%s'", glob, dir, remoteConfig)
	}
	return remote
}

// additions returns the remote's mounts, or none if the project's objects are hidden or behind a link.
// They must not go through the layout, which would show the fork in the place of the project.
func (remote Remote) additions(in *Inputs, l *layout.View) (a additions) {
	mayShow := func(name string) bool {
		dir := remote.common + "/" + name
		return in.Real(dir) == dir && !l.Hides(in.Project.Path+"/.git/"+name) && !l.Hides(dir)
	}
	if remote.Name == "" || !mayShow("objects") {
		return a
	}
	a.mount("--fork", mounts.File(remoteConfig, remote.config),
		mounts.Mount{Source: in.Fork.Remote(), Target: remoteDir, NoFollow: true},
		mounts.Mount{Source: remote.common + "/objects", Target: remoteDir + "/objects", NoFollow: true})
	// Git LFS looks beside each folder of borrowed objects. This one is empty, so the fork never depends on the project's.
	if large := remote.common + "/lfs/objects"; mayShow("lfs/objects") && exists(large) {
		a.mount("--fork", mounts.Mount{Source: large, Target: remoteDir + "/large/lfs/objects", NoFollow: true})
		a.set(byNsbox, "GIT_ALTERNATE_OBJECT_DIRECTORIES", remoteDir+"/large/objects")
	}
	return a
}
