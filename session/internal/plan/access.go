package plan

import (
	"fmt"
	"strings"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/gpu"
	"github.com/nsbox/nsbox/session/internal/layout"
)

// access is what a box reaches besides files: the network, the services and the GPUs.
type access struct {
	network  nsbox.Network
	services Services
	mounts   []layout.Entry // what the box needs in order to use them
	keyFiles []string       // the real paths of the env files that hold a --secret
}

// planAccess also takes the keys out of env, and adds the variables and programs that each feature needs.
// SettingsServer is the URL of the provider that the agent's settings choose, if they do.
func planAccess(in *Inputs, sandbox sandboxHome, programs Programs, settingsServer string, env *Environment, r *reporter) (a access, err error) {
	add := func(more additions) {
		env.add(more)
		a.mounts = append(a.mounts, more.mounts...)
		if programs.Allowlist.Value && len(more.programs) > 0 {
			_, _ = programs.tools.Allow(more.programs...) // the names are valid, and a machine need not have them all
		}
	}
	if a.network, err = planNetwork(in, env, r); err != nil {
		return a, err
	}
	add(additions{withheld: proxyVariables(in, env)})
	kept, err := planSecrets(in, sandbox, env, r)
	if err != nil {
		return a, err
	}
	add(kept.additions)
	logins, forLogins, err := planLogins(in, sandbox, env, r)
	if err != nil {
		return a, err
	}
	add(forLogins)
	a.network.Secrets, a.keyFiles, a.network.Logins = kept.list, kept.files, logins
	for _, login := range logins {
		if registry, ok := parseServer(login.URL); ok {
			registry.openIn(&a.network)
		}
	}
	if err := checkBaseURLs(in, settingsServer, a.network, env, r); err != nil {
		return a, err
	}

	if a.services, err = planServices(in, kept.github, r); err != nil {
		return a, err
	}
	add(a.services.added)
	if env.has(gitSettings) && !env.isExplicit(gitSettings) {
		add(additions{gitConfig: overrideGit(in, a.services)})
	}
	if window := a.services.Editor; window != nil && a.network.Mode.Relayed() {
		a.network.HostPorts = append(a.network.HostPorts, window.Port)
	}
	if a.network.Mode.Relayed() || len(kept.list) > 0 || a.services.GitHub != nil { // nsbox then makes connections itself
		if a.network.Proxy, err = planProxy(in.Host, r); err != nil {
			return a, err
		}
	}
	forGPU, err := planGPU(in, programs.Allowlist.Value, env, r)
	add(forGPU)
	return a, err
}

// planGPU returns what gives the box the machine's GPUs.
func planGPU(in *Inputs, onlyChosen bool, env *Environment, r *reporter) (a additions, err error) {
	choice := config.GPU.Last(in.Layers)
	if !choice.Value || in.Call.NoProject {
		return a, nil
	}
	found, err := gpu.Find(in.Host.LookupEnv)
	if err != nil {
		return a, fmt.Errorf("gpu (%s): %w", choice.Origin, err)
	}
	r.rule("gpu", strings.Join(found.Devices, " "), choice.Origin)
	a.programs = strings.Fields(gpu.Programs)
	a.mount(choice.Origin, found.Mounts...)
	for _, m := range found.Installs {
		if onlyChosen || !strings.HasPrefix(m.Target, "/usr/") { // any other box has all of /usr
			a.mount(choice.Origin, m)
		}
	}
	for _, entry := range found.Env {
		if name, value, _ := strings.Cut(entry, "="); !env.has(name) {
			a.set(choice.Origin, name, value)
		}
	}
	return a, nil
}
