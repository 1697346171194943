package plan

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// checkDifferences compares the finished box with the user's set-up, and reports what it lacks.
func checkDifferences(in *Inputs, sandbox sandboxHome, programs Programs, f *files, tree layout.Tree, secrets []nsbox.Secret, env *Environment, r *reporter) {
	programs.checkVenvs(tree, r)
	checkNeeds(in, f.needs, &f.layout.View, env, r)
	checkRootPolicy(in, r)
	checkServerPolicy(in, sandbox.source, secrets, r)
	checkProviders(in, &f.layout.View, env, r)
	checkUnsharedChats(in, r)
	for _, typed := range in.ungranted {
		if _, shown := f.layout.Reach(typed.path); !shown {
			r.differ(false, typed.message)
		}
	}
	for _, skip := range sandbox.Skipped {
		if skip.Kind != home.Settings { // those are said only in a project that uses them
			r.differ(false, hint.Errorf("%q is left out: %s", skip.Path, skip.Reason).Hint("if the box needs it, put a copy in its place"))
		}
	}
	for _, e := range tree {
		ofManager := func(m toolchain.Manager) bool { return isSystemFileOf(&m, e) }
		if e.Origin.Text == toolchain.Filtered && hostpath.Within("/etc", e.Target) && !slices.ContainsFunc(toolchain.Managers, ofManager) {
			r.differ(false, hint.Errorf("the box has %q without its credentials", e.Target).Hint("if the box should have them, add --ro %s", hostpath.Quote(e.Target)))
		}
	}
}

// checkServerPolicy looks for a company's rules that the agent fetches only from its usual server,
// and so skips behind --secret. The agent's last copy of them tells, on the host or in the sandbox home.
func checkServerPolicy(in *Inputs, sandboxDir string, secrets []nsbox.Secret, r *reporter) {
	at := slices.IndexFunc(secrets, func(s nsbox.Secret) bool {
		return slices.Contains(in.Profile.Secrets, profile.Secret{Key: s.Name, BaseURL: s.URLVar, Upstream: strings.TrimSuffix(s.Upstream, "/")})
	})
	if at < 0 {
		return
	}
	for _, test := range in.Profile.ServerPolicy {
		for _, place := range []string{test.File, sandboxDir + strings.TrimPrefix(test.File, "~")} {
			if s := readSettings(in, place); slices.ContainsFunc(test.Conditions, s.meet) {
				r.differ(true, hint.Errorf("with --secret, %s would skip your company's settings, of which %q is a copy", in.Profile.Name, s.name).
					Hint("leave out --secret %s", secrets[at].Name))
				return
			}
		}
	}
}

// checkRootPolicy looks for policy that the agent obeys only if root owns it. In
// the box of any other user, root's files belong to nobody.
func checkRootPolicy(in *Inputs, r *reporter) {
	for _, policy := range in.Profile.RootPolicy {
		if name, ok := strings.CutPrefix(policy, "$"); ok {
			policy = in.Host.Getenv(name)
		}
		var st unix.Stat_t
		if in.Account.UID == 0 || unix.Stat(policy, &st) != nil || st.Uid != 0 {
			continue
		}
		if entries, err := os.ReadDir(policy); err != nil || len(entries) > 0 {
			r.differ(true, hint.Errorf("%s would ignore the policy %q, since root does not own it in a box", in.Profile.Name, policy).
				Hint("ask whoever set the policy"))
		}
	}
}

// checkKeyring tells of a login that is in the desktop's keyring, unless the box has a key or a login of its own.
func checkKeyring(in *Inputs, sandboxDir string, env *Environment, r *reporter) {
	if !in.Request.Agent || in.Call.NoProject || slices.ContainsFunc(in.Profile.Keys, env.has) {
		return
	}
	for _, test := range in.Profile.Keyring {
		onHost := readSettings(in, test.File)
		inBox, err := safefs.ReadFile(safefs.Cwd, filepath.Join(sandboxDir, strings.TrimPrefix(test.File, "~/")), tomlfile.MaxSize)
		if onHost.meetAll(test.Conditions) && (err != nil || (agentSettings{onHost.name, inBox.Data}).meetAll(test.Conditions)) {
			r.note(hint.Errorf("%s says that your login is in the keyring, which no box can reach", onHost.name).
				Hint("set one of %s, or log in with a file to hold the token", strings.Join(in.Profile.Keys, ", ")))
		}
	}
}

// checkProviders looks for a chosen provider whose login the host has, and the box does not.
func checkProviders(in *Inputs, l *layout.View, env *Environment, r *reporter) {
	// toShow returns an option only for a path that the host has and the box lacks.
	toShow := func(text string) string {
		if filepath.IsAbs(text) && exists(text) {
			if _, shown := l.Reach(text); !shown {
				return " --ro " + hostpath.Quote(text)
			}
		}
		return ""
	}
	for _, provider := range in.Profile.Providers {
		if !env.anyIsOn(provider.When) || env.anyIsOn(provider.Keys) {
			continue
		}
		var options, forFiles string
		inVariables := false
		for _, item := range provider.Login {
			if rest, ok := strings.CutPrefix(item, "~/"); ok {
				forFiles += toShow(in.Home + "/" + rest)
				continue
			}
			value := env.forAgent(item)
			if value == "" && in.Host.Getenv(item) != "" {
				value, options = in.Host.Getenv(item), options+" --env "+item
			}
			inVariables = inVariables || value != ""
			options += toShow(value)
		}
		if !inVariables { // as in the providers' libraries, variables win over files
			options = forFiles
		}
		if options != "" {
			r.differ(true, hint.Errorf("%s is set to use %s, and the box lacks that login, which may open much else", in.Profile.Name, provider.Name).
				Hint("add%s", options))
		}
	}
}
