package plan

import (
	"fmt"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/keys"
	"github.com/nsbox/nsbox/session/internal/layout"
)

const ghConfigDir = guest.Dir + "/gh"

// grantGitHub lets gh and git use a token that stays outside. Given is the
// variable's value, if it has one.
func (p *planner) grantGitHub(l *config.Layer, given string) (err error) {
	if p.GitHub != nil {
		return nil
	}
	// Gh takes either, and the second may hold another token.
	p.Env.remove(func(v Variable) bool { return v.Name == keys.GitHubVariable || v.Name == "GITHUB_TOKEN" })
	if p.Spec.Network.Mode == nsbox.NetNone || p.Call.NoProject {
		return nil
	}
	origin := config.Secret.Origin(l)
	if !p.found.settled {
		if p.found.github, err = keys.FindGitHub(p.Outside(), given); err != nil {
			return p.demand(l.Flags, fmt.Errorf("secret %s (%s): %w", keys.GitHubVariable, origin, err))
		}
	}
	if p.GitHub = p.found.github; p.GitHub == nil {
		return nil
	}
	p.rule("secret", keys.GitHubVariable+" for github.com, from "+p.GitHub.Source, origin)
	p.Env.set(Variable{Name: keys.GitHubVariable, Value: "(a placeholder)", Origin: origin, Plain: true})
	p.Env.setAll([]string{"GH_CONFIG_DIR=" + ghConfigDir, "GH_NO_UPDATE_NOTIFIER=1"}, Variable{Origin: origin, Plain: true})
	p.Layout.Add(layout.By(origin), mounts.File(ghConfigDir+"/config.yml", "version: \"1\"\nhttp_unix_socket: "+guest.Services+"/github\n"))
	// Git asks a helper only once GitHub has refused the token. The user's have nothing to give.
	p.addGitConfig("'credential.http://github.com.helper=' 'credential.http://github.com.helper=" + guest.Program + " refused'")
	if p.Allowlist.Value {
		_, err = p.tools.Allow("gh")
	}
	return err
}

// addGitConfig adds settings that outrank every file of git's.
func (p *planner) addGitConfig(settings string) {
	if v := p.Env.Find("GIT_CONFIG_PARAMETERS"); v != nil && v.Value != "" {
		v.Value += " " + settings
		return
	}
	p.Env.set(Variable{Name: "GIT_CONFIG_PARAMETERS", Value: settings, Origin: byNsbox, Plain: true})
}
