package plan

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/keys"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// planLogins returns the logins that --secret registry:HOST lends. Nsbox adds them to the box's downloads.
func planLogins(in *Inputs, sandbox sandboxHome, env *Environment, r *reporter) (lent []nsbox.Login, a additions, err error) {
	for l, value := range each(in.Layers, config.Secret) {
		host, variable, ok := config.CutRegistry(value)
		if !ok || in.Call.NoProject {
			continue
		}
		logins, err := loginsFor(in, sandbox, host, variable)
		if err != nil && l.Flags && !l.Grants {
			return nil, a, fmt.Errorf("--secret %s: %w", value, err)
		}
		for _, login := range logins {
			lent = append(lent, nsbox.Login{URL: login.URL.String(), Authorization: login.Authorization})
			// Yarn does not start if its settings name a variable that is not set.
			for _, name := range login.Variables {
				a.set(config.Secret.Origin(l), name, "nsbox-placeholder")
			}
			// A forge such as GitLab serves repositories beside its packages, and git reads no variable for certificates.
			a.gitConfig = append(a.gitConfig, "'http.https://"+login.URL.Host+".sslCAInfo="+boxBundle+"'")
			r.rule("secret", "your login for downloads from "+login.URL.String(), config.Secret.Origin(l))
		}
	}
	if len(lent) == 0 {
		return nil, a, nil
	}
	variables, authorities := findAuthorities(&in.User, sandbox.Copies, env)
	bundle, err := keys.StandIn(lent, authorities)
	a.mount(byNsbox, mounts.File(boxBundle, bundle))
	for _, name := range variables {
		a.set(byNsbox, name, boxBundle)
	}
	return lent, a, err
}

// loginsFor returns the token in a variable, or else the logins for a host in the user's own settings.
func loginsFor(in *Inputs, sandbox sandboxHome, host, variable string) (logins []toolchain.Login, err error) {
	if !in.NetMode().Relayed() {
		return nil, hint.Errorf("nsbox can add a login only on a network of the box's own").Hint("add --net public")
	}
	if variable != "" {
		token := strings.TrimSpace(in.Host.Getenv(variable))
		if token == "" {
			return nil, hint.Errorf("%s is not set", variable).Hint("export %s", variable)
		}
		return []toolchain.Login{{URL: &url.URL{Scheme: "https", Host: host}, Authorization: "Bearer " + token, Variables: []string{variable}}}, nil
	}
	for _, c := range sandbox.Copies {
		if sandbox.isManagers(c) {
			logins = append(logins, loginsIn(in, c)...)
		}
	}
	for _, entry := range in.Host.Env {
		if name, _, _ := strings.Cut(entry, "="); isManagersVariable(name) {
			logins = append(logins, toolchain.Logins(entry, in.Host.Getenv)...)
		}
	}
	if logins = slices.DeleteFunc(logins, func(login toolchain.Login) bool { return login.URL.Host != host }); len(logins) == 0 {
		return nil, hint.Errorf("your own settings have no login for %s", host).Hint("name the variable that has the token, as in --secret registry:%s=NPM_TOKEN", host)
	}
	return logins, nil
}

// loginsIn returns the logins in a package manager's file. It takes none from a file that a box
// can write, since the box would then choose where a token goes.
func loginsIn(in *Inputs, c home.Copy) []toolchain.Login {
	if in.boxWrites(c.Source) {
		return nil
	}
	return toolchain.Logins(c.Original, in.Host.Getenv)
}

// boxBundle has the authorities that the user trusts, and the one that vouches for nsbox as a registry.
const boxBundle = guest.Dir + "/registries.pem"

// findAuthorities returns the variables that have to name [boxBundle], and the files of the
// certificate authorities that the user has added.
func findAuthorities(u *User, copies []home.Copy, env *Environment) (variables, files []string) {
	// Each of these replaces the system's authorities for some program, as a setting in a file does.
	variables = []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT", "npm_config_cafile"}
	// These come before the ones above, so they change too if the user has set them.
	stronger := []string{"CURL_CA_BUNDLE", "NPM_CONFIG_CAFILE", "GIT_SSL_CAINFO"}
	for _, name := range slices.Concat(variables, stronger) {
		if v := env.Find(name); v != nil && !v.untrusted {
			files, variables = append(files, v.Value), append(variables, name)
		}
	}
	for _, c := range copies {
		if c.Kind == home.Settings && !u.boxWrites(c.Source) {
			files = append(files, toolchain.Authorities(c.Original, u.Home)...)
		}
	}
	// With an authority of its own, a box could have a login sent to an impostor.
	return variables, slices.DeleteFunc(files, func(file string) bool { return u.boxWrites(u.Real(file)) })
}
