package plan

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/toolchain"
	"github.com/nsbox/nsbox/session/internal/words"
)

// fitManagers fits the package managers' settings to the finished tree, and asks for what the box lacks of those
// that the project uses. It adds their variables to env, and returns the files that the home is to get as copies.
func fitManagers(in *Inputs, s *site, tree layout.Tree, n nsbox.Network, env *Environment, r *reporter) []home.Copy {
	// Where the user has mounted or hidden the file itself, there is no copy.
	copies := slices.DeleteFunc(slices.Clone(s.home.Copies), func(c home.Copy) bool {
		return c.Kind == home.Settings && slices.ContainsFunc(tree, func(e layout.Entry) bool {
			inHome := e.Target != s.home.target && hostpath.Within(s.home.target, e.Target)
			return inHome && e.Kind != mounts.KindTmpfs && hostpath.Within(e.Target, c.Target)
		})
	})
	for i := range toolchain.Managers {
		m := manager{Manager: &toolchain.Managers[i], in: in, network: n, env: env}
		m.fitFiles(s.home, copies)
		m.passVariables(tree)
		if m.Name == "npm" && s.work.has(m.Signs) {
			m.offerProjectLogins()
		}
		for _, e := range tree {
			if isSystemFileOf(m.Manager, e) {
				m.lackCredentials(e.Target, Option{config.RO.Name, e.Target})
			}
		}
		if len(m.lacks) > 0 && s.work.has(m.Signs) {
			r.askForCredentials(in.Call, fmt.Sprintf("%s in the box has your settings, but not %s", m.Name, words.Some(m.lacks)), m.options...)
		}
	}
	return copies
}

// isSystemFileOf reports whether an entry is the filtered copy of a manager's file outside the home.
func isSystemFileOf(m *toolchain.Manager, e layout.Entry) bool {
	return e.Origin.Text == toolchain.Filtered && slices.Contains(strings.Fields(m.System), filepath.Base(e.Target))
}

// manager is one package manager, and what the box lacks of its settings.
type manager struct {
	*toolchain.Manager
	in      *Inputs
	network nsbox.Network
	env     *Environment

	lacks            []string // in words
	options          []Option // for each of those, the option that brings it
	afterCredentials bool     // the last of those is a place with credentials
}

func (m *manager) lack(thing string, option Option) {
	m.lacks, m.options, m.afterCredentials = append(m.lacks, thing), append(m.options, option), false
}

// lackCredentials records a file or a variable that came without its credentials.
func (m *manager) lackCredentials(place string, option Option) {
	if !m.afterCredentials {
		place = "the credentials in " + place
	}
	m.lack(place, option)
	m.afterCredentials = true
}

// offerLogins records the logins that could be lent and are not. It reports whether lending is the way to these.
func (m *manager) offerLogins(logins []toolchain.Login, variable string) bool {
	if !m.network.Mode.Relayed() {
		return false
	}
	for _, login := range logins {
		host := login.URL.Host
		option := Option{config.Secret.Name, strings.TrimSuffix("registry:"+host+"="+variable, "=")}
		isLent := slices.ContainsFunc(m.network.Logins, func(l nsbox.Login) bool { return strings.Contains(l.URL+"/", "://"+host+"/") })
		if !isLent && !slices.Contains(m.options, option) {
			m.lack("your login for "+host, option)
		}
	}
	return len(logins) > 0
}

// offerProjectLogins handles a project's npmrc that takes a token from a variable. A box can
// write that file, so the request names both the host and the variable.
func (m *manager) offerProjectLogins() {
	logins := toolchain.Logins(readText(filepath.Join(m.in.Project.Path, ".npmrc"), 1<<20), m.in.Host.Getenv)
	for _, login := range logins[:min(len(logins), maxServerRequests)] {
		if len(login.Variables) == 1 && login.URL.Scheme == "https" && !m.env.has(login.Variables[0]) {
			m.offerLogins([]toolchain.Login{login}, login.Variables[0])
		}
	}
}

// fitFiles gives the manager's copies the text that they have in the box.
func (m *manager) fitFiles(sandbox sandboxHome, copies []home.Copy) {
	for _, file := range m.FilesOn(m.in.Host.Getenv) {
		onHost := cmp.Or(file.Host, filepath.Join(m.in.Home, file.Path))
		bring := Option{config.RO.Name, onHost}
		if onHost != filepath.Join(sandbox.path, file.Path) {
			bring.Value += ":~/" + file.Path
		}
		for _, skip := range sandbox.Skipped {
			// People point a variable at /dev/null to have no settings.
			if strings.HasSuffix(skip.Path, filepath.Base(onHost)) && onHost != os.DevNull && m.in.Real(skip.Path) == m.in.Real(onHost) {
				m.lack(onHost+" ("+skip.Reason+")", bring)
			}
		}
		at := slices.IndexFunc(copies, func(c home.Copy) bool { return c.Kind == home.Settings && c.Path == file.Path })
		if at < 0 {
			continue
		}
		c := &copies[at]
		lendable := m.offerLogins(loginsIn(m.in, *c), "")
		rest, references := m.takeReferences(c, lendable)
		if c.Withheld = c.Text != rest; c.Withheld && !lendable {
			m.lackCredentials(onHost, bring)
		}
		c.Text, c.Original = m.ForBox(c.Text, m.network.Mode == nsbox.NetAllow)+references, ""
	}
}

// takeReferences finds the lines of an npmrc that take a login from a variable, as in
// //host/:_authToken=${NPM_TOKEN}. It returns the other lines, and those whose variable
// the box has. Yarn stops at one that it lacks.
func (m *manager) takeReferences(c *home.Copy, lendable bool) (rest, references string) {
	var others, kept strings.Builder
	for line := range strings.Lines(c.Original) {
		_, reference, _ := strings.Cut(strings.TrimSpace(line), "=${")
		name, closed := strings.CutSuffix(reference, "}")
		switch {
		case c.Path != ".npmrc" || !strings.HasPrefix(line, "//") || !closed || !envfile.ValidName(name) || !mounts.HoldsCredential(line):
			others.WriteString(line)
		case m.env.has(name):
			kept.WriteString("\n" + line)
		case !lendable && !slices.Contains(m.lacks, "$"+name):
			m.lack("$"+name, Option{config.Env.Name, name})
		}
	}
	return others.String(), kept.String()
}

// passVariables passes the manager's variables without their credentials, unless the box has them already.
func (m *manager) passVariables(tree layout.Tree) {
	for _, entry := range m.in.Host.Env {
		clean, ok := m.Variable(entry, m.network.Mode == nsbox.NetAllow)
		name, value, _ := strings.Cut(entry, "=")
		if !ok || m.env.has(name) || value != m.in.Host.Getenv(name) {
			continue
		}
		if clean != entry {
			if !m.offerLogins(toolchain.Logins(entry, m.in.Host.Getenv), "") {
				m.lackCredentials("$"+name, Option{config.Env.Name, name})
			}
		} else if filepath.IsAbs(value) && tree.Lookup(value).Info == nil {
			m.lack("$"+name+", which names a path outside it", Option{config.RO.Name, value})
			continue
		}
		m.env.setAll(Variable{Origin: "a setting of " + m.Name}, clean)
	}
}
