package explain

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/keys"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// checkAgent plans a start of the agent: in the current project, or without a project if this folder cannot be one.
// The name of each check is only its topic.
func checkAgent(host plan.Host, request plan.Request) []Check {
	request.Agent = true
	in, err := plan.Read(host, request)
	if err != nil {
		if in, err = plan.ReadUser(host, request); err == nil {
			err = in.Stack("")
		}
	}
	var p box
	if err == nil {
		p.Plan, err = plan.New(in)
	}
	if missing, ok := errors.AsType[plan.NotInstalledError](err); ok && missing.Agent {
		return []Check{{Status: "absent", Detail: "not installed"}}
	}
	if err != nil {
		return []Check{checkOf("", "", "failed", "", err)}
	}

	install := p.Command[0]
	for _, program := range p.Profile.Requires {
		if p.Tree.Lookup("/usr/bin/" + program).Executable() {
			install += ", with " + program
		}
	}
	checks := []Check{{Status: "ok", Detail: install}, p.checkCertificates(), p.checkLogin()}
	for _, m := range p.HomePlan.Mounts[1:] {
		if m.Writable {
			checks = append(checks, checkOf("chats", "ok", "failed", m.Source, canWrite(m.Source)))
		}
	}
	for _, d := range p.Differences {
		status := "warning"
		if d.Unsafe && p.Refusal != nil {
			status = "failed"
		}
		checks = append(checks, checkOf("home", "", status, "", d.Message))
	}
	return checks
}

func (p box) checkCertificates() Check {
	bundles := keys.SystemBundles
	if v := p.Env.Find("SSL_CERT_FILE"); v != nil {
		bundles = []string{v.Value}
	}
	for _, path := range bundles {
		if p.Tree.Lookup(path).Info != nil {
			return Check{Name: "CA files", Status: "ok", Detail: path}
		}
	}
	return Check{Name: "CA files", Status: "warning", Detail: "the box has none of " + strings.Join(bundles, ", "),
		Hint: "install the package ca-certificates, or set SSL_CERT_FILE to your bundle"}
}

func (p box) checkLogin() Check {
	check := Check{Name: "login", Status: "ok"}
	for _, key := range p.Profile.Keys {
		if v := p.Env.Find(key); v != nil && v.Value != "" {
			check.Detail = key + " (" + v.Origin + ")"
			return check
		}
	}
	for _, e := range p.Profile.Logins(p.Host.Getenv) {
		for _, path := range []string{cmp.Or(e.Host, filepath.Join(p.Home, e.Path)), filepath.Join(p.Layout.Home.Source, e.Path)} {
			if check.Detail = path; unix.Access(check.Detail, unix.R_OK) == nil {
				return check
			}
		}
	}
	check.Status, check.Detail = "warning", "found no login file and no key"
	check.Hint = "log in when the agent asks, or set " + cmp.Or(strings.Join(p.Profile.Keys, " or "), "its key with --env")
	return check
}

// canWrite checks a folder, or the nearest parent of one that is still to be made.
func canWrite(dir string) error {
	err := unix.Access(dir, unix.W_OK|unix.X_OK)
	switch {
	case errors.Is(err, fs.ErrNotExist) && dir != "/":
		return canWrite(filepath.Dir(dir))
	case err != nil:
		return hint.Errorf("cannot write %q: %w", dir, err).Hint("check its owner and mode: ls -ld %s", hostpath.Quote(dir))
	}
	return nil
}
