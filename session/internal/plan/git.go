package plan

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/keys"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/settings"
	"github.com/nsbox/nsbox/session/internal/toolchain"
	"github.com/nsbox/nsbox/session/internal/words"
)

// GitWay says how the box reaches a guarded git directory.
func GitWay(viewed bool) string {
	if viewed {
		return "a view of the repository"
	}
	return "a private repository, since /dev/fuse cannot be opened"
}

// GitDir returns the project's git directory, or "".
func (p *Plan) GitDir() string {
	if p.Git == nil {
		return ""
	}
	return p.Git.GitDir()
}

// planGit finds the project's repository. Writable are the host's folders in which a git directory may be forged.
func planGit(in *Inputs, work workspace, writable []string, r *reporter) (*repo.Plan, error) {
	choice := config.Git.Last(in.Layers)
	r.rule(config.Git.Name, choice.Value, choice.Origin)
	mode, err := repo.ParseMode(choice.Value)
	if err != nil {
		return nil, err
	}
	git, err := repo.NewPlan(work.files, in.Host.Getenv("HOME"), mode, writable)
	if err != nil {
		return nil, err
	}
	r.note(git.Notes...)
	if in.Fork != nil { // the mounts are at the fork's paths, and belong at the project's
		git.Mounts = slices.DeleteFunc(git.Mounts, func(m mounts.Mount) bool { return !hostpath.Within(work.files, m.Target) })
		for i, m := range git.Mounts {
			git.Mounts[i].Target = work.project + m.Target[len(work.files):]
		}
	}
	return git, nil
}

// protectGit keeps the box from writing what the host's git obeys. It comes after all the binds of the user's.
func protectGit(l *layout.Layout, git *repo.Plan, mode string) {
	readOnly := layout.Origin{Text: "git " + mode, Kind: layout.Repository}
	for _, m := range git.Mounts {
		if !m.Writable {
			l.Add(readOnly, m)
		}
	}
	// Some people keep their worktrees in a bare repository.
	isCheckout := func(path string) bool { return slices.Contains(slices.Collect(maps.Values(git.Trees)), path) }
	guarded := layout.Origin{Text: "git " + mode + ": " + GitWay(git.Viewed), Kind: layout.Guarded}
	for _, path := range git.Guarded {
		l.Guard(guarded, path, isCheckout)
	}
	guarded.Text = "git " + mode + ": a submodule that is not initialised"
	for _, sub := range git.Unfilled {
		l.Guard(guarded, sub.Path, isCheckout)
	}
	for _, path := range git.ReadOnly {
		l.MakeReadOnly(readOnly, path)
	}
	for _, path := range git.Pinned {
		l.Pin(readOnly, path)
	}
}

// askForAlternates asks for the objects that the repository borrows from another.
func askForAlternates(u *User, git *repo.Plan, private []string, l *layout.View, r *reporter) {
	if git.CommonDir() == "" {
		return
	}
	for _, objects := range repo.Alternates(git.CommonDir()) {
		if real := u.Real(objects); real != "" && !l.Shows(real) && !hostpath.WithinAny(private, real) {
			r.ask(requests.ForOption(config.RO.Name, objects, fmt.Sprintf("git borrows objects from %q, and cannot read the history without them", objects)))
		}
	}
}

// overrideGit returns settings in place of those that would not work in the box as they do outside.
func overrideGit(in *Inputs, s Services) (settings []string) {
	// The fork of a linked worktree has its git directory at another path, to which other includes apply.
	if in.Fork != nil {
		if dotGit, err := os.Lstat(in.Project.Path + "/.git"); err == nil && dotGit.Mode().IsRegular() {
			if git, err := in.UsersGit(); err == nil && git.Identity() != "" {
				settings = append(settings, git.Identity())
			}
		}
	}
	if s.Signer == nil {
		settings = append(settings, "'commit.gpgSign=false' 'tag.gpgSign=false' 'tag.forceSignAnnotated=false' 'push.gpgSign=false'")
	}
	if slices.ContainsFunc(s.SSH, (*keys.SSHHost).HasGitCommand) {
		settings = append(settings, "'core.sshCommand=ssh'") // the user's command runs outside
	}
	return settings
}

// filterSystemGit leaves only the harmless keys in the tree's /etc/gitconfig, unless the user has mounted or hidden that.
func filterSystemGit(in *Inputs, tree layout.Tree, r *reporter) {
	const file = "/etc/gitconfig"
	at := slices.IndexFunc(tree, func(e layout.Entry) bool { return e.Target == file })
	if at < 0 || tree[at].Kind == mounts.KindHidden || !slices.Contains([]string{bySystem, toolchain.Filtered}, tree[at].Origin.Text) {
		return
	}
	filtered := settings.Git(readText(in.Real(file), 1<<20))
	tree[at] = layout.Entry{Mount: mounts.File(file, filtered.Text), Origin: layout.By(bySystem)}
	if filtered.Withheld != nil && in.Project.Path != "" {
		text := fmt.Sprintf("the box has %q without its credentials: %s", file, words.First(5, filtered.Withheld))
		r.askForCredentials(in.Call, text, Option{config.RO.Name, file})
	}
}
