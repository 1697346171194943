package plan

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/keys"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// boxBundle has the authorities that the user trusts, and the one that vouches for nsbox as a registry.
const boxBundle = guest.Dir + "/registries.pem"

// planLogins lends the logins that --secret registry:HOST names.
func (p *planner) planLogins() error {
	n := &p.Spec.Network
	for _, l := range p.Layers {
		for _, value := range config.Secret.In(l) {
			host, variable, ok := config.CutRegistry(value)
			if !ok || p.Call.NoProject {
				continue
			}
			logins, err := p.loginsFor(host, variable)
			if err != nil && l.Flags && !l.Grants {
				return hint.Errorf("--secret %s: %w", value, err)
			}
			for _, login := range logins {
				n.Logins = append(n.Logins, nsbox.Login{URL: login.URL.String(), Authorization: login.Authorization})
				if at, ok := parseServer(login.URL.String()); ok {
					at.openIn(n)
				}
				// Yarn does not start if its settings name a variable that is not set.
				for _, name := range login.Variables {
					p.Env.set(Variable{Name: name, Value: "nsbox-placeholder", Origin: config.Secret.Origin(l), Plain: true})
				}
				p.rule("secret", "your login for downloads from "+login.URL.String(), config.Secret.Origin(l))
			}
		}
	}
	if len(n.Logins) == 0 {
		return nil
	}
	return p.trustStandIn()
}

// loginsFor returns the token in a variable, or else the logins for a host in the user's own settings.
func (p *planner) loginsFor(host, variable string) (logins []toolchain.Login, err error) {
	if !p.Spec.Network.Mode.Relayed() {
		return nil, hint.Errorf("nsbox can add a login only on a network of the box's own").Hint("add --net public")
	}
	if variable != "" {
		token := strings.TrimSpace(p.Host.Getenv(variable))
		if token == "" {
			return nil, hint.Errorf("%s is not set", variable).Hint("export %s", variable)
		}
		return []toolchain.Login{{URL: &url.URL{Scheme: "https", Host: host}, Authorization: "Bearer " + token, Variables: []string{variable}}}, nil
	}
	for _, c := range p.HomePlan.Copies {
		logins = append(logins, p.loginsIn(&c)...)
	}
	for _, entry := range p.Host.Env {
		if name, _, _ := strings.Cut(entry, "="); isManagersVariable(name) {
			logins = append(logins, toolchain.Logins(entry, p.Host.Getenv)...)
		}
	}
	if logins = slices.DeleteFunc(logins, func(login toolchain.Login) bool { return login.URL.Host != host }); len(logins) == 0 {
		return nil, hint.Errorf("your own settings have no login for %s", host).Hint("name the variable that has the token, as in --secret registry:%s=NPM_TOKEN", host)
	}
	return logins, nil
}

// loginsIn takes nothing from a file that a box can write, since that would choose where a token goes.
func (p *planner) loginsIn(c *home.Copy) []toolchain.Login {
	if c.Kind != home.Settings || !p.isManagersFile(c.Path) || p.resolver.Writable(c.Source) != "" {
		return nil
	}
	return toolchain.Logins(c.Original, p.Host.Getenv)
}

// offerLogins notes the logins that could be lent and are not. It reports whether lending is the way to these.
func (p *planner) offerLogins(logins []toolchain.Login, left *leftOut) bool {
	n := &p.Spec.Network
	if !n.Mode.Relayed() {
		return false
	}
	for _, login := range logins {
		p.offerLogin(login.URL.Host, "", left)
	}
	return len(logins) > 0
}

func (p *planner) offerLogin(host, variable string, left *leftOut) {
	option := Option{config.Secret.Name, strings.TrimSuffix("registry:"+host+"="+variable, "=")}
	isLent := slices.ContainsFunc(p.Spec.Network.Logins, func(l nsbox.Login) bool { return strings.Contains(l.URL+"/", "://"+host+"/") })
	if !isLent && !slices.Contains(left.options, option) {
		left.add("your login for "+host, option)
	}
}

// offerProjectLogins handles a project's npmrc that takes a token from a variable. A box can
// write that file, so the request names both the host and the variable.
func (p *planner) offerProjectLogins(left *leftOut) {
	if p.Project.Path == "" || !p.Spec.Network.Mode.Relayed() {
		return
	}
	file, _ := safefs.ReadFile(safefs.Cwd, filepath.Join(p.Project.Path, ".npmrc"), 1<<20) // npm reports a bad one
	logins := toolchain.Logins(string(file.Data), p.Host.Getenv)
	for _, login := range logins[:min(len(logins), maxServerRequests)] {
		if len(login.Variables) == 1 && login.URL.Scheme == "https" && p.Env.Find(login.Variables[0]) == nil {
			p.offerLogin(login.URL.Host, login.Variables[0], left)
		}
	}
}

// trustStandIn makes the box's programs accept nsbox as the registries, beside all that they trusted before.
func (p *planner) trustStandIn() error {
	// Each of these replaces the system's authorities for some program, as a setting in a file does.
	variables := []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT", "npm_config_cafile"}
	// These come before the ones above, so they change too if the user has set them.
	stronger := []string{"CURL_CA_BUNDLE", "NPM_CONFIG_CAFILE", "GIT_SSL_CAINFO"}
	var files []string
	for _, name := range slices.Concat(variables, stronger) {
		if v := p.Env.Find(name); v != nil && p.isUsersOwn(*v) {
			files, variables = append(files, v.Value), append(variables, name)
		}
	}
	for _, c := range p.HomePlan.Copies {
		if c.Kind == home.Settings && p.resolver.Writable(c.Source) == "" {
			files = append(files, toolchain.Authorities(c.Original, p.Home)...)
		}
	}
	// With an authority of its own, a box could have a login sent to an impostor.
	files = slices.DeleteFunc(files, func(path string) bool { return p.resolver.Writable(p.Real(path)) != "" })
	bundle, err := keys.StandIn(p.Spec.Network.Logins, files)
	if err != nil {
		return err
	}
	p.Layout.Add(layout.By(byNsbox), mounts.File(boxBundle, bundle))
	for _, name := range variables {
		p.Env.set(Variable{Name: name, Value: boxBundle, Origin: byNsbox, Plain: true})
	}
	// A forge such as GitLab serves repositories beside its packages, and git reads none of those variables.
	for _, login := range p.Spec.Network.Logins {
		if u, err := url.Parse(login.URL); err == nil {
			p.addGitConfig("'http.https://" + u.Host + ".sslCAInfo=" + boxBundle + "'")
		}
	}
	return nil
}
