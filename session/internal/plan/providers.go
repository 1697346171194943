package plan

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// planProviders passes what the chosen provider needs. The variables that choose
// one always pass, so that prompts never go to the usual provider instead.
func (p *planner) planProviders() {
	for _, provider := range p.Profile.Providers {
		p.passUnlessSet(provider.When, p.ByProfile())
		if slices.ContainsFunc(provider.When, p.isOn) {
			p.passUnlessSet(slices.Concat(provider.Env, provider.Keys), p.ByProfile())
		}
	}
}

// agentsValue returns the value that the agent will have for a variable.
func (p *planner) agentsValue(name string) string {
	if v := p.Env.Find(name); v != nil {
		return cmp.Or(p.named.Sets[name], v.Value)
	}
	return p.named.Sets[name]
}

func (p *planner) isOn(name string) bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(p.agentsValue(name)))
}

// providerHosts returns what the chosen providers need under --net allow.
func (p *planner) providerHosts() (hosts []string) {
	for _, provider := range p.Profile.Providers {
		for _, host := range provider.Hosts {
			complete := slices.ContainsFunc(provider.When, p.isOn)
			host = os.Expand(host, func(name string) string {
				value := p.agentsValue(name)
				complete = complete && value != "" && strings.Trim(strings.ToLower(value), "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
				return value
			})
			if complete {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

// checkProviders looks for a chosen provider whose login the host has, and the box does not.
func (p *planner) checkProviders() {
	for _, provider := range p.Profile.Providers {
		if !slices.ContainsFunc(provider.When, p.isOn) || slices.ContainsFunc(provider.Keys, p.isOn) {
			continue
		}
		if options := p.loginOptions(provider.Login); options != "" {
			p.differ(true, hint.Errorf("%s is set to use %s, and the box lacks that login, which may open much else", p.Profile.Name, provider.Name).
				Hint("add%s", options))
		}
	}
}

// loginOptions returns the options that bring what the box lacks of the host's
// login. As in the providers' libraries, variables win over files.
func (p *planner) loginOptions(login []string) string {
	var forVariables, forFiles string
	inVariables := false
	for _, item := range login {
		if rest, ok := strings.CutPrefix(item, "~/"); ok {
			forFiles += p.optionToShow(p.Home + "/" + rest)
			continue
		}
		value := p.agentsValue(item)
		if value == "" && p.Host.Getenv(item) != "" {
			value, forVariables = p.Host.Getenv(item), forVariables+" --env "+item
		}
		inVariables = inVariables || value != ""
		forVariables += p.optionToShow(value)
	}
	if inVariables {
		return forVariables
	}
	return forFiles
}

// optionToShow is empty unless text is a path that the host has and the box lacks.
func (p *planner) optionToShow(text string) string {
	if !strings.HasPrefix(text, "/") || unix.Access(text, unix.F_OK) != nil {
		return ""
	}
	if _, shown := p.Layout.Reach(text); shown {
		return ""
	}
	return " --ro " + hostpath.Quote(text)
}
