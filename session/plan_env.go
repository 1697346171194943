package session

import (
	"os"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/profile"
)

const byNsbox = "nsbox"

// planEnv sets the variables. A later line wins.
func (p *plan) planEnv() (err error) {
	environ := os.Environ()
	if inherit := config.Last(p.layers, "inherit-env", false, func(s *config.Settings) *bool { return s.InheritEnv }); inherit.Value {
		p.env.setAll(environ, variable{origin: inherit.Origin})
		// The box has the agent's files at their usual places.
		p.env.remove(func(v variable) bool {
			return slices.ContainsFunc(p.profile.Moves, func(m profile.Move) bool { return m.Variable == v.name })
		})
	}
	if p.allowlist.Value && p.env.find("PAGER") == nil {
		// Debian's git would run "pager", which is not on the list.
		p.env.set(variable{name: "PAGER", value: "less", origin: byNsbox, plain: true})
	}
	p.env.setAll(allowlist.Env(environ), variable{origin: "passed by default", plain: true})
	p.env.setAll(p.tools.Env(), variable{origin: byNsbox, plain: true})
	p.env.setAll([]string{"HOME=" + p.boxHome, "USER=" + p.account.Name, "LOGNAME=" + p.account.Name, "PWD=" + p.spec.Dir},
		variable{origin: byNsbox, plain: true})
	if p.git != nil {
		p.env.set(variable{name: "GIT_CONFIG_PARAMETERS", value: p.git.ConfigParameters, origin: byNsbox, plain: true})
	}
	p.addEnv(environ, slices.Concat(p.profile.Env, p.profile.Keys), variable{origin: p.byProfile()})

	if p.env.unloaded, err = p.loadAgentFile(); err != nil {
		return err
	}
	for _, l := range p.layers {
		for _, path := range l.EnvFile {
			if err := p.loadEnvFile(l, path); err != nil {
				return err
			}
		}
		p.addEnv(environ, l.Env, variable{origin: l.Origin("env"), explicit: true})
	}
	p.warnUnloaded()
	p.tools.ShowData(p.env.list())
	return nil
}

// addEnv applies entries of the forms NAME=VALUE, NAME and PREFIX_*.
func (p *plan) addEnv(environ, entries []string, like variable) {
	for _, entry := range entries {
		if strings.Contains(entry, "=") {
			p.env.setAll([]string{entry}, like)
			continue
		}
		prefix, wild := strings.CutSuffix(entry, "*")
		if !wild {
			prefix += "="
		}
		for i := range environ {
			if strings.HasPrefix(environ[i], prefix) {
				p.env.setAll(environ[i:i+1], like)
			}
		}
	}
}
