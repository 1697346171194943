package plan

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/words"
)

// loadAgentFile loads the agent's keys from the project's file, and returns the
// other names in it. A cloned base URL would send the login to a stranger.
func (p *planner) loadAgentFile() (unloaded []string, err error) {
	if p.Profile.EnvFile == "" || p.Project.Path == "" {
		return nil, nil
	}
	path := filepath.Join(p.Project.Path, p.Profile.EnvFile)
	vars, err := p.readEnvFile(p.resolver, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if link, planted := errors.AsType[*hostpath.EscapeError](err); planted {
		return nil, hint.Errorf("the link %q leads out of the project, where a box could have made it", link.Link).
			Hint("remove it, and pass your file with --env-file")
	}
	for _, v := range vars {
		switch {
		case !slices.Contains(p.Profile.Keys, v.Name):
			unloaded = append(unloaded, v.Name)
		case v.Value != "": // a template's empty line is no key
			p.Env.set(Variable{Name: v.Name, Value: v.Value, Origin: fmt.Sprint(path, ":", v.Line)})
		}
	}
	return unloaded, err
}

func (p *planner) warnUnloaded() {
	p.Env.Unloaded = slices.DeleteFunc(p.Env.Unloaded, func(name string) bool {
		v := p.Env.Find(name)
		return v != nil && v.Explicit
	})
	if len(p.Env.Unloaded) > 0 {
		p.note(hint.Errorf("only keys load from %s unasked, so not %s", p.Profile.EnvFile, words.Some(p.Env.Unloaded)).
			Hint("if you trust the file, add %s", p.AgentFileOption()))
	}
}

// AgentFileOption returns the option that loads all of the agent's env file.
func (p *Plan) AgentFileOption() string {
	path := p.Profile.EnvFile
	if p.Cwd != p.Project.Path {
		path = filepath.Join(p.Project.Path, path)
	}
	return "--env-file " + hostpath.Quote(path)
}

func (p *planner) loadEnvFile(l *config.Layer, path string) error {
	path, optional := cutOptional(path, l.Dir)
	path, err := p.Absolute(path, l.Dir)
	if err != nil {
		return err
	}
	vars, err := p.readEnvFile(p.resolverFor(l), path)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, v := range vars {
		p.Env.set(Variable{Name: v.Name, Value: v.Value, Origin: fmt.Sprint(path, ":", v.Line), Explicit: true})
	}
	return err
}

func (p *planner) readEnvFile(resolver *hostpath.Resolver, path string) ([]envfile.Var, error) {
	found, err := resolver.Resolve(path)
	if _, planted := errors.AsType[*hostpath.EscapeError](err); planted {
		return nil, err
	}
	var data []byte
	if resolver.Writable(found.Real) != "" {
		var file safefs.File
		file, err = safefs.ReadFile(safefs.Cwd, found.Real, envfile.MaxSize)
		data = file.Data
	} else {
		data, err = p.readOwnFile(path)
	}
	if err != nil {
		return nil, hint.Errorf("cannot read the env file %q: %w", path, cause(err)).Hint("it must be a file of NAME=VALUE lines, of at most 1 MiB")
	}
	vars, err := envfile.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	file := envFile{real: found.Real}
	for _, v := range vars {
		file.names = append(file.names, v.Name)
	}
	p.Env.files = append(p.Env.files, file)
	return vars, nil
}

// readOwnFile reads a file that no box can write. It may be a pipe, as with
// --env-file <(pass show keys).
func (p *planner) readOwnFile(path string) ([]byte, error) {
	if data, ok := p.found.piped[path]; ok {
		return data, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, envfile.MaxSize+1))
	if err == nil && !p.found.settled {
		if p.found.piped == nil {
			p.found.piped = map[string][]byte{}
		}
		p.found.piped[path] = data
	}
	return data, err
}
