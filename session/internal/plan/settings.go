package plan

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/settings"
	"github.com/nsbox/nsbox/session/internal/toolchain"
	"github.com/nsbox/nsbox/session/internal/words"
)

// withSettings adds the package managers' files to a profile's entries, which win.
func (p *planner) withSettings(entries []home.Entry) []home.Entry {
	own := entries
	for i := range toolchain.Managers {
		for _, file := range toolchain.Managers[i].FilesOn(p.Host.Getenv) {
			if !slices.ContainsFunc(own, func(e home.Entry) bool { return hostpath.Within("/"+e.Path, "/"+file.Path) }) {
				entries = append(entries, home.Entry{Kind: home.Settings, Path: file.Path, Host: file.Host})
			}
		}
	}
	return entries
}

// settingsRule says where the package managers' settings name files.
func (p *planner) settingsRule() follow.Rule {
	rule := follow.Rule{Name: "package managers", Pairs: true, In: strings.Fields(toolchain.SystemSettings)}
	for _, c := range p.HomePlan.Copies {
		if c.Kind == home.Settings {
			rule.In = append(rule.In, c.Source)
		}
	}
	for key := range strings.FieldsSeq(toolchain.FileSettings) {
		rule.Patterns = append(rule.Patterns, follow.Pattern{Kind: follow.Files, Keys: []string{key}})
	}
	return rule
}

// leftOut is what the box lacks of one manager's settings, and the options that bring it.
type leftOut struct {
	things     []string
	options    []Option
	afterLogin bool // the last thing is a place with credentials
}

func (l *leftOut) add(thing string, option Option) {
	l.things, l.options = append(l.things, thing), append(l.options, option)
	l.afterLogin = false
}

// addLogin notes a file or a variable that came without its credentials.
func (l *leftOut) addLogin(place string, option Option) {
	if !l.afterLogin {
		place = "the credentials in " + place
	}
	l.add(place, option)
	l.afterLogin = true
}

// planSettings fits the package managers' settings to the finished tree, and says
// what the box lacks of those that this project uses.
func (p *planner) planSettings() error {
	// Where the user has mounted or hidden the file itself, there is no copy.
	p.HomePlan.Copies = slices.DeleteFunc(p.HomePlan.Copies, func(c home.Copy) bool {
		return c.Kind == home.Settings && slices.ContainsFunc(p.Tree, func(e layout.Entry) bool {
			inHome := e.Target != p.Layout.Home.Target && hostpath.Within(p.Layout.Home.Target, e.Target)
			return inHome && e.Kind != mounts.KindTmpfs && hostpath.Within(e.Target, c.Target)
		})
	})
	for i := range toolchain.Managers {
		m, left := &toolchain.Managers[i], &leftOut{}
		p.fitFiles(m, left)
		p.passSettings(m, left)
		if m.Name == "npm" {
			p.offerProjectLogins(left)
		}
		for _, e := range p.Tree {
			if e.Origin.Text == toolchain.Filtered && slices.Contains(strings.Fields(m.System), filepath.Base(e.Target)) {
				left.addLogin(e.Target, Option{config.RO.Name, e.Target})
			}
		}
		if len(left.things) > 0 && p.projectHas(m.Signs) {
			p.askOnce(fmt.Sprintf("%s in the box has your settings, but not %s", m.Name, words.Some(left.things)), left.options...)
		}
	}
	p.filterSystemGit()
	return nil
}

// askOnce requests the options that would bring what is withheld. Only a start that is
// the first to ask explains it.
func (p *planner) askOnce(text string, options ...Option) {
	if p.Call.NoProject {
		return
	}
	isNew := false
	var flags []string
	for _, o := range options {
		r := requests.ForOption(o.Name, o.Value, text)
		r.Credential = true // the filter has withheld something
		p.ask(r)
		isNew = isNew || !slices.ContainsFunc(p.answers, func(old requests.Request) bool { return old.ID == r.ID })
		flags = append(flags, "--"+o.Name+" "+hostpath.Quote(o.Value))
	}
	message := hint.Errorf("%s", text).Hint("if the work needs that, add %s", strings.Join(flags, " "))
	if isNew {
		p.differ(false, message)
	} else {
		p.Differences = append(p.Differences, Difference{Message: message, Asked: true})
	}
}

// filterSystemGit gives the box the harmless keys of /etc/gitconfig, unless the user has mounted or hidden that.
func (p *planner) filterSystemGit() {
	const path = "/etc/gitconfig"
	at := slices.IndexFunc(p.Tree, func(e layout.Entry) bool { return e.Target == path })
	if at < 0 || p.Tree[at].Kind == mounts.KindHidden || !slices.Contains([]string{bySystem, toolchain.Filtered}, p.Tree[at].Origin.Text) {
		return
	}
	file, _ := safefs.ReadFile(safefs.Cwd, p.Real(path), 1<<20) // then the box gets no setting
	filtered := settings.Git(string(file.Data))
	p.Tree[at].Mount, p.Tree[at].Origin = mounts.File(path, filtered.Text), layout.By(bySystem)
	p.Spec.Mounts = p.Tree.Mounts()
	if filtered.Withheld != nil && p.Project.Path != "" {
		p.askOnce(fmt.Sprintf("the box has %q without its credentials: %s", path, words.First(5, filtered.Withheld)), Option{config.RO.Name, path})
	}
}

// projectHas reports whether the project or the working folder has one of these files.
func (p *planner) projectHas(names string) bool {
	for name := range strings.FieldsSeq(names) {
		for _, dir := range slices.Compact([]string{p.Project.Path, p.Spec.Dir}) {
			if _, err := os.Lstat(dir + "/" + name); err == nil && p.Project.Path != "" {
				return true
			}
		}
	}
	return false
}

func (p *planner) fitFiles(m *toolchain.Manager, left *leftOut) {
	for _, file := range m.FilesOn(p.Host.Getenv) {
		onHost := cmp.Or(file.Host, filepath.Join(p.Home, file.Path))
		bring := Option{config.RO.Name, onHost}
		if onHost != filepath.Join(p.BoxHome, file.Path) {
			bring.Value += ":~/" + file.Path
		}
		for _, skip := range p.HomePlan.Skipped {
			// People point a variable at /dev/null to have no settings.
			if p.Real(skip.Path) == p.Real(onHost) && onHost != os.DevNull && strings.HasSuffix(skip.Path, filepath.Base(onHost)) {
				left.add(onHost+" ("+skip.Reason+")", bring)
			}
		}
		at := slices.IndexFunc(p.HomePlan.Copies, func(c home.Copy) bool { return c.Kind == home.Settings && c.Path == file.Path })
		if at < 0 {
			continue
		}
		c := &p.HomePlan.Copies[at]
		lendable := p.offerLogins(p.loginsIn(c), left)
		rest, references := p.takeReferences(c, left, lendable)
		text := m.ForBox(c.Text, p.Spec.Network.Mode == nsbox.NetAllow)
		if c.Withheld = c.Text != rest; c.Withheld && !lendable {
			left.addLogin(onHost, bring)
		}
		c.Text, c.Original = text+references, ""
	}
}

// takeReferences finds the lines of an npmrc that take a login from a variable, as in
// //host/:_authToken=${NPM_TOKEN}. It returns the other lines, and those whose variable
// the box has. Yarn stops at one that it lacks.
func (p *planner) takeReferences(c *home.Copy, left *leftOut, lendable bool) (rest, references string) {
	var others, kept strings.Builder
	for line := range strings.Lines(c.Original) {
		_, reference, _ := strings.Cut(strings.TrimSpace(line), "=${")
		name, closed := strings.CutSuffix(reference, "}")
		switch {
		case c.Path != ".npmrc" || !strings.HasPrefix(line, "//") || !closed || !envfile.ValidName(name) || !mounts.HoldsCredential(line):
			others.WriteString(line)
		case p.Env.Find(name) != nil:
			kept.WriteString("\n" + line)
		case !lendable && !slices.Contains(left.things, "$"+name):
			left.add("$"+name, Option{config.Env.Name, name})
		}
	}
	return others.String(), kept.String()
}

// passSettings passes a manager's variables, unless an earlier step has.
func (p *planner) passSettings(m *toolchain.Manager, left *leftOut) {
	for _, entry := range p.Host.Env {
		clean, ok := m.Variable(entry, p.Spec.Network.Mode == nsbox.NetAllow)
		name, value, _ := strings.Cut(entry, "=")
		if !ok || p.Env.Find(name) != nil || value != p.Host.Getenv(name) {
			continue
		}
		if clean != entry {
			if !p.offerLogins(toolchain.Logins(entry, p.Host.Getenv), left) {
				left.addLogin("$"+name, Option{config.Env.Name, name})
			}
		} else if filepath.IsAbs(value) && p.Tree.Lookup(value).Info == nil {
			left.add("$"+name+", which names a path outside it", Option{config.RO.Name, value})
			continue
		}
		p.Env.setAll([]string{clean}, Variable{Origin: "a setting of " + m.Name})
	}
}
