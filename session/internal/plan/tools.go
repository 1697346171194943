package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/mounts/pattern"
	"github.com/nsbox/nsbox/mounts/secret"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/settings"
	"github.com/nsbox/nsbox/session/internal/toolchain"
	"github.com/nsbox/nsbox/session/internal/words"
)

// maxToolRequests keeps the first start's questions to one screen. Those with an answer
// count too, or the second start would ask about the next few.
const maxToolRequests = 8

// askForTools asks for the files and variables of the programs that the project or a setting uses.
func (p *planner) askForTools() {
	if p.Project.Path == "" || p.Call.NoProject {
		return
	}
	found, count := p.uses(), 0
	uses := found.By
	isUsed := func(program string) bool {
		if uses[program] == "" || !toolchain.MayAsk(program) {
			return false
		}
		_, err := p.Host.LookPath(program)
		return err == nil || strings.HasPrefix(program, "git-") || p.projectHas("node_modules/.bin/"+program)
	}
	request := func(text string, option Option, credential, lacks bool) {
		if count++; lacks && count <= maxToolRequests {
			r := requests.ForOption(option.Name, option.Value, text)
			r.Credential = credential
			p.ask(r)
		} else if lacks {
			p.differ(false, hint.Errorf("%s", text).Hint("if the work needs that, add %v", option))
		}
	}
	ask := func(program, what string, option Option, credential, lacks bool) {
		request(fmt.Sprintf("%s uses %s, which lacks %s", uses[program], program, what), option, credential, lacks)
	}
	for _, own := range p.tools.OwnFiles(isUsed) {
		target := filepath.Join(p.Layout.Home.Target, own.Path)
		_, mounted := p.Layout.Near(target)
		_, shown := p.Layout.Reach(target)
		copied := slices.ContainsFunc(p.HomePlan.Copies, func(c home.Copy) bool { return hostpath.Within(target, c.Target) })
		ask(own.Program, "~/"+own.Path, showAt(own.Real, target), own.Credentials, !mounted && !shown && !copied && !p.Layout.Hides(target))
	}
	// Without $AWS_PROFILE, say, the program would act under another account.
	asked := map[string]bool{}
	for _, entry := range p.Host.Env {
		name, value, _ := strings.Cut(entry, "=")
		prefix, _, _ := strings.Cut(name, "_")
		program := strings.ToLower(prefix)
		if prefix == name || !isUsed(program) || program == "direnv" { // direnv's are its shell's state
			// Without $STAGE, say, a script would take its default.
			if by := found.Variables[name]; by != "" && value != "" && p.mayAskFor(name, value) {
				request(fmt.Sprintf("%s uses $%s", by, name), Option{config.Env.Name, name}, false, p.Env.Find(name) == nil)
			}
			continue
		}
		if !asked[program] {
			asked[program] = true
			lacks := slices.ContainsFunc(p.Host.Env, func(other string) bool {
				other, _, _ = strings.Cut(other, "=")
				return strings.HasPrefix(other, prefix+"_") && p.Env.Find(other) == nil
			})
			ask(program, "$"+prefix+"_*", Option{config.Env.Name, prefix + "_*"}, true, lacks)
		}
		if info, err := os.Stat(value); err == nil && info.Mode().IsRegular() && hostpath.Within(p.Home, value) && !hostpath.WithinAny(p.private, p.Real(value)) {
			_, shown := p.Layout.Reach(value)
			ask(program, "the file in $"+name, Option{config.RO.Name, value}, true, !shown)
		}
	}
}

// sessionVariables describe the login or the shell, or a place of which the box has its own.
var sessionVariables = strings.Fields(`_ SHELL OLDPWD HOSTNAME TMP TEMP TMPDIR DISPLAY WAYLAND_* XDG_* DBUS_* SSH_* GPG_* TMUX* MAKE* MFLAGS
	GIT_* NSBOX_* GOPATH GOBIN GOCACHE GOMODCACHE *_HOME`)

// mayAskFor reports whether a variable is one that a box gets only on request. A key is
// none, since a box can write the scripts, and could then have the user asked for whichever it names.
func (p *planner) mayAskFor(name, value string) bool {
	ofManager := func(m toolchain.Manager) bool { _, ok := m.Variable(name+"="+value, false); return ok }
	passedAnyway := allowlist.Env([]string{name + "=" + value}) != nil || slices.ContainsFunc(toolchain.Managers, ofManager) || p.Profile.Owns(name)
	return !passedAnyway && !pattern.Fits(sessionVariables, name) && secret.HarmlessVariable(name, value)
}

// uses returns the programs that the project and the settings run, each with what shows it.
func (p *planner) uses() *toolchain.Uses {
	uses := toolchain.UsesOf(p.files)
	if dir := p.Git.CommonDir(); dir != "" {
		users := ""
		for _, c := range p.HomePlan.Copies {
			if settings.IsGitConfig(c.Path) {
				users += c.Text + "\n"
			}
		}
		uses.Git(dir, users)
	}
	for _, need := range p.named.Needs {
		if need.Program != "" {
			uses.By[filepath.Base(need.Program)] = need.By
		}
	}
	if len(p.Command) > 0 && !p.Request.Agent {
		uses.By[filepath.Base(p.Command[0])] = "your command"
	}
	for _, agent := range profile.Names(nil) { // each has a profile for its files
		delete(uses.By, agent)
	}
	return uses
}

// showAt returns the option that shows a host path at a path of the box.
func showAt(real, target string) Option {
	if real != target {
		real += ":" + target
	}
	return Option{config.RO.Name, real}
}

// askForWholeFiles asks for the user's git config and shell files, where the copies lack
// something. They are the same in every project, and so is the answer.
func (p *planner) askForWholeFiles() {
	for _, c := range p.HomePlan.Copies {
		if !c.Withheld || p.Call.NoProject || c.Kind != home.Shell && !settings.IsGitConfig(c.Path) || p.Layout.Hides(c.Target) {
			continue
		}
		if _, shown := p.Layout.Reach(c.Target); shown && p.Layout.Beneath(c.Target).Source == c.Source {
			continue
		}
		option := showAt(c.Source, c.Target)
		if requests.Allowed == p.ask(requests.New(requests.Request{
			Kind: requests.Path, Subject: c.Source, Option: option.Name, Value: option.Value, Everywhere: true, Credential: true,
			Text: fmt.Sprintf("all of %s, whose copy lacks %s", c.Named, words.First(3, c.Lacks)),
		})) {
			p.Layout.Add(layout.By("allowed whole"), mounts.Mount{Source: c.Source, Target: c.Target, NoFollow: true})
		}
	}
}

// askForLinked asks for the repositories that links at the top of the project lead to.
func (p *planner) askForLinked() {
	entries, _ := os.ReadDir(p.files) // without a project there are none
	count := 0
	for _, e := range entries {
		if e.Type() != os.ModeSymlink || p.Call.NoProject {
			continue
		}
		real, err := filepath.EvalSymlinks(filepath.Join(p.Project.Path, e.Name()))
		if _, noGit := os.Lstat(real + "/.git"); err != nil || noGit != nil || hostpath.Within(real, p.Project.Path) ||
			hostpath.WithinAny(p.private, real) || p.resolver.OffLimits(p.Real(p.Home), real) {
			continue
		}
		if count++; count <= maxToolRequests && !p.Layout.Shows(real) {
			p.ask(requests.ForOption(config.RW.Name, real, fmt.Sprintf("the link %q leads to the repository %s, which the box could then change", e.Name(), real)))
		}
	}
}
