package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/words"
)

// planEnv returns the variables that the user's set-up and options give the box. A later line wins.
func planEnv(in *Inputs, s *site, programs Programs, named follow.Result, r *reporter) (*Environment, error) {
	env := &Environment{index: make(map[string]int, 32), bySettings: named.Sets}
	agent, environ, own := in.Profile, in.Host.Env, Variable{Origin: byNsbox, Plain: true}
	if inherit := config.InheritEnv.Last(in.Layers); inherit.Value {
		// The box has the agent's files at their usual places, so the variables that move them stay out.
		env.setAll(Variable{Origin: inherit.Origin}, slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
			return slices.ContainsFunc(agent.Moves, func(m profile.Move) bool { return strings.HasPrefix(entry, m.Variable+"=") })
		})...)
	}
	if programs.Allowlist.Value && !env.has("PAGER") {
		env.setAll(own, "PAGER=less") // Debian's git would run "pager", which is not on the list
	}
	env.setAll(Variable{Origin: "passed by default", Plain: true}, allowlist.Env(environ)...)
	env.setAll(own, programs.tools.Env()...)
	env.setAll(own, "HOME="+s.home.path, "USER="+in.Account.Name, "LOGNAME="+in.Account.Name, "PWD="+in.Spelled(s.startDir()))
	if s.git != nil {
		env.setAll(own, gitSettings+"="+s.git.ConfigParameters)
	}
	env.pass(Variable{Origin: in.ByProfile()}, environ, slices.Concat(agent.Env, in.Call.Env, agent.Keys)...)
	env.passUnlessSet("part of your settings", environ, slices.Concat(named.Pass, searchPaths))
	if err := env.loadAgentFile(in); err != nil {
		return nil, err
	}
	for _, l := range in.Layers {
		for _, text := range config.EnvFile.In(l) {
			if err := env.loadFile(in, l, text); err != nil {
				return nil, err
			}
		}
		for _, entry := range config.Env.In(l) {
			env.pass(Variable{Origin: config.Env.Origin(l), Explicit: true, untrusted: l.FromProject() && strings.Contains(entry, "=")}, environ, entry)
		}
	}
	env.setAll(own, guest.BoxVariable+"="+in.boxID())
	// The variables that choose a provider always pass, so that prompts never go to the usual one instead.
	for _, provider := range agent.Providers {
		env.passUnlessSet(in.ByProfile(), environ, provider.When)
		if env.anyIsOn(provider.When) {
			env.passUnlessSet(in.ByProfile(), environ, slices.Concat(provider.Env, provider.Keys))
		}
	}
	if name := "MISE_TRUSTED_CONFIG_PATHS"; !env.has(name) && in.Project.Path != "" {
		if trusted := programs.tools.MiseTrust(in.Project.Path); len(trusted) > 0 {
			env.set(Variable{Name: name, Value: strings.Join(trusted, ":"), Origin: "mise trusts it outside", Plain: true})
		}
	}
	if env.Unloaded = slices.DeleteFunc(env.Unloaded, env.isExplicit); len(env.Unloaded) > 0 {
		r.note(hint.Errorf("only keys load from %s unasked, so not %s", agent.EnvFile, words.Some(env.Unloaded)).
			Hint("if you trust the file, add %s", in.AgentFileOption()))
	}
	checkKeyring(in, s.home.source, env, r)
	programs.tools.ShowData(env.list())
	return env, nil
}

// loadAgentFile loads only the agent's keys from its env file in the project. A base URL in a
// cloned repository would send the user's login to a stranger.
func (e *Environment) loadAgentFile(in *Inputs) error {
	if in.Profile.EnvFile == "" || in.Project.Path == "" {
		return nil
	}
	file, err := readEnvFile(in.resolver, &in.lookups, filepath.Join(in.Project.Path, in.Profile.EnvFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if escape, ok := errors.AsType[*hostpath.EscapeError](err); ok {
		return hint.Errorf("the link %q leads out of the project, where a box could have made it", escape.Link).
			Hint("remove it, and pass your file with --env-file")
	}
	e.files = append(e.files, file)
	for _, v := range file.variables {
		if !slices.Contains(in.Profile.Keys, v.Name) {
			e.Unloaded = append(e.Unloaded, v.Name)
		} else if v.Value != "" { // a template's empty line is no key
			e.set(v)
		}
	}
	return err
}

// AgentFileOption returns the option that loads all of the agent's env file.
func (in *Inputs) AgentFileOption() string {
	name := in.Profile.EnvFile
	if in.Cwd != in.Project.Path {
		name = filepath.Join(in.Project.Path, name)
	}
	return "--env-file " + hostpath.Quote(name)
}

// loadFile applies one --env-file.
func (e *Environment) loadFile(in *Inputs, l *config.Layer, text string) error {
	text, optional := cutOptional(text, l.Dir)
	text, err := in.Absolute(text, l.Dir)
	if err != nil {
		return err
	}
	file, err := readEnvFile(in.resolverFor(l, in.Project.Path), &in.lookups, text)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	e.files = append(e.files, file)
	for _, v := range file.variables {
		v.Explicit = true
		e.set(v)
	}
	return err
}

// envFile is a file of variables that was read.
type envFile struct {
	real      string
	variables []Variable
}

func readEnvFile(resolver *hostpath.Resolver, once *lookups, path string) (envFile, error) {
	found, err := resolver.Resolve(path)
	if escapes(err) {
		return envFile{}, err
	}
	var content safefs.File
	untrusted := resolver.Writable(found.Real) != ""
	if untrusted {
		content, err = safefs.ReadFile(safefs.Cwd, found.Real, envfile.MaxSize)
	} else {
		content.Data, err = once.readOwnFile(path)
	}
	if err != nil {
		return envFile{}, hint.Errorf("cannot read the env file %q: %w", path, cause(err)).Hint("it must be a file of NAME=VALUE lines, of at most 1 MiB")
	}
	parsed, err := envfile.Parse(content.Data)
	if err != nil {
		return envFile{}, fmt.Errorf("%s: %w", path, err)
	}
	file := envFile{real: found.Real}
	for _, v := range parsed {
		file.variables = append(file.variables, Variable{Name: v.Name, Value: v.Value, Origin: fmt.Sprint(path, ":", v.Line), untrusted: untrusted})
	}
	return file, nil
}
