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
	"github.com/nsbox/nsbox/session/internal/follow"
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

// projectUses is what the project's own files lead to.
type projectUses struct {
	*toolchain.Uses          // the programs and variables in its scripts
	links           []string // the names of the links at its top
}

func findUses(work workspace) (uses projectUses) {
	if work.project == "" {
		return uses
	}
	entries, _ := os.ReadDir(work.files) // what cannot be listed has no links to follow
	for _, e := range entries {
		if e.Type() == os.ModeSymlink {
			uses.links = append(uses.links, e.Name())
		}
	}
	uses.Uses = toolchain.UsesOf(work.files)
	return uses
}

// addOtherUses adds the programs that git, the settings and the user's command run, each with what shows it.
func addOtherUses(uses *toolchain.Uses, request Request, s *site, needs []follow.Need) {
	if dir := s.git.CommonDir(); dir != "" {
		users := ""
		for _, c := range s.home.Copies {
			if settings.IsGitConfig(c.Path) {
				users += c.Text + "\n"
			}
		}
		uses.Git(dir, users)
	}
	for _, need := range needs {
		if need.Program != "" {
			uses.By[filepath.Base(need.Program)] = need.By
		}
	}
	if len(request.Args) > 0 && !request.Agent {
		uses.By[filepath.Base(request.Args[0])] = "your command"
	}
	for _, agent := range profile.Names(nil) { // each has a profile for its files
		delete(uses.By, agent)
	}
}

// askForTools asks for the files and variables of the programs that the project or a setting uses,
// and for the repositories that the project links to.
func askForTools(in *Inputs, s *site, tools *toolchain.Tools, uses projectUses, f *files, env *Environment, r *reporter) {
	if in.Project.Path == "" || in.Call.NoProject {
		return
	}
	addOtherUses(uses.Uses, in.Request, s, f.needs)
	isUsed := func(program string) bool {
		if uses.By[program] == "" || !toolchain.MayAsk(program) {
			return false
		}
		_, err := in.Host.LookPath(program)
		return err == nil || strings.HasPrefix(program, "git-") || s.work.has("node_modules/.bin/"+program)
	}
	l, count := &f.layout.View, 0
	request := func(text string, option Option, credential, lacks bool) {
		if count++; lacks && count <= maxToolRequests {
			question := requests.ForOption(option.Name, option.Value, text)
			question.Credential = credential
			r.ask(question)
		} else if lacks {
			r.differ(false, hint.Errorf("%s", text).Hint("if the work needs that, add %v", option))
		}
	}
	ask := func(program, what string, option Option, credential, lacks bool) {
		request(fmt.Sprintf("%s uses %s, which lacks %s", uses.By[program], program, what), option, credential, lacks)
	}
	for _, own := range tools.OwnFiles(isUsed) {
		target := filepath.Join(s.home.target, own.Path)
		_, mounted := l.Near(target)
		_, shown := l.Reach(target)
		ask(own.Program, "~/"+own.Path, showAt(own.Real, target), own.Credentials, !mounted && !shown && !s.home.holdsCopy(target) && !l.Hides(target))
	}
	// Without $AWS_PROFILE, say, the program would act under another account.
	asked := map[string]bool{}
	for _, entry := range in.Host.Env {
		name, value, _ := strings.Cut(entry, "=")
		prefix, _, _ := strings.Cut(name, "_")
		program := strings.ToLower(prefix)
		if prefix == name || !isUsed(program) || program == "direnv" { // direnv's are its shell's state
			// Without $STAGE, say, a script would take its default.
			if by := uses.Variables[name]; by != "" && value != "" && mayAskFor(in.Profile, name, value) {
				request(fmt.Sprintf("%s uses $%s", by, name), Option{config.Env.Name, name}, false, !env.has(name))
			}
			continue
		}
		if !asked[program] {
			asked[program] = true
			lacks := slices.ContainsFunc(in.Host.Env, func(other string) bool {
				other, _, _ = strings.Cut(other, "=")
				return strings.HasPrefix(other, prefix+"_") && !env.has(other)
			})
			ask(program, "$"+prefix+"_*", Option{config.Env.Name, prefix + "_*"}, true, lacks)
		}
		if info, err := os.Stat(value); err == nil && info.Mode().IsRegular() && hostpath.Within(in.Home, value) && !hostpath.WithinAny(s.private, in.Real(value)) {
			_, shown := l.Reach(value)
			ask(program, "the file in $"+name, Option{config.RO.Name, value}, true, !shown)
		}
	}
	askForLinked(&in.User, s.work.project, uses.links, s.private, l, r)
}

// sessionVariables describe the login or the shell, or a place of which the box has its own.
var sessionVariables = strings.Fields(`_ SHELL OLDPWD HOSTNAME TMP TEMP TMPDIR DISPLAY WAYLAND_* XDG_* DBUS_* SSH_* GPG_* TMUX* MAKE* MFLAGS
	GIT_* NSBOX_* GOPATH GOBIN GOCACHE GOMODCACHE *_HOME`)

// mayAskFor reports whether a variable is one that a box gets only on request. A key is
// none, since a box can write the scripts, and could then have the user asked for whichever it names.
func mayAskFor(agent *profile.Profile, name, value string) bool {
	ofManager := func(m toolchain.Manager) bool { _, ok := m.Variable(name+"="+value, false); return ok }
	passedAnyway := allowlist.Env([]string{name + "=" + value}) != nil || slices.ContainsFunc(toolchain.Managers, ofManager) || agent.Owns(name)
	return !passedAnyway && !pattern.Fits(sessionVariables, name) && secret.HarmlessVariable(name, value)
}

// askForWholeFiles asks for the user's git config and shell files, where the copies lack something,
// and shows those that are allowed. They are the same in every project, and so is the answer.
func askForWholeFiles(copies []home.Copy, env *Environment, l *layout.Layout, r *reporter) {
	for _, c := range copies {
		// The box does not miss a variable that it gets anyway, such as the agent's own key.
		lacks := slices.DeleteFunc(slices.Clone(c.Lacks), func(part string) bool {
			name, isVariable := strings.CutPrefix(part, "$")
			return isVariable && env.has(name)
		})
		if len(lacks) == 0 || c.Kind != home.Shell && !settings.IsGitConfig(c.Path) || l.Hides(c.Target) {
			continue
		}
		if _, shown := l.Reach(c.Target); shown && l.Beneath(c.Target).Source == c.Source {
			continue
		}
		option := showAt(c.Source, c.Target)
		if requests.Allowed == r.ask(requests.New(requests.Request{
			Kind: requests.Path, Subject: c.Source, Option: option.Name, Value: option.Value, Everywhere: true, Credential: true,
			Text: fmt.Sprintf("all of %s, whose copy lacks %s", c.Named, words.First(3, lacks)),
		})) {
			l.Add(layout.By("allowed whole"), mounts.Mount{Source: c.Source, Target: c.Target, NoFollow: true})
		}
	}
}

// askForLinked asks for the repositories that links at the top of the project lead to.
func askForLinked(u *User, project string, links, private []string, l *layout.View, r *reporter) {
	count := 0
	for _, name := range links {
		real, err := filepath.EvalSymlinks(filepath.Join(project, name))
		if _, noGit := os.Lstat(real + "/.git"); err != nil || noGit != nil || hostpath.Within(real, project) ||
			hostpath.WithinAny(private, real) || u.resolver.OffLimits(u.Real(u.Home), real) {
			continue
		}
		if count++; count <= maxToolRequests && !l.Shows(real) {
			r.ask(requests.ForOption(config.RW.Name, real, fmt.Sprintf("the link %q leads to the repository %s, which the box could then change", name, real)))
		}
	}
}
