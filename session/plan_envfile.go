package session

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// maxNamed bounds the names in one message.
const maxNamed = 10

// loadAgentFile loads the agent's keys from the project's file, and returns the
// other names in it. A cloned base URL would send the login to a stranger.
func (p *plan) loadAgentFile() (unloaded []string, err error) {
	if p.profile.EnvFile == "" || p.project.path == "" {
		return nil, nil
	}
	path := filepath.Join(p.project.path, p.profile.EnvFile)
	vars, err := p.readEnvFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if link, planted := errors.AsType[*hostpath.EscapeError](err); planted {
		return nil, hint.Errorf("the link %q leads out of the project, where a box could have made it", link.Link).
			Hint("remove it, and pass your file with --env-file")
	}
	for _, v := range vars {
		switch {
		case !slices.Contains(p.profile.Keys, v.Name):
			unloaded = append(unloaded, v.Name)
		case v.Value != "": // a template's empty line is no key
			p.env.set(variable{name: v.Name, value: v.Value, origin: fmt.Sprint(path, ":", v.Line)})
		}
	}
	return unloaded, err
}

func (p *plan) warnUnloaded() {
	p.env.unloaded = slices.DeleteFunc(p.env.unloaded, func(name string) bool {
		v := p.env.find(name)
		return v != nil && v.explicit
	})
	if len(p.env.unloaded) > 0 {
		p.notes = append(p.notes, fmt.Sprintf("only keys load from %s unasked, so not %s\nhint: if you trust the file, add %s",
			p.profile.EnvFile, some(p.env.unloaded), p.agentFileOption()))
	}
}

// agentFileOption returns the option that loads all of the agent's env file.
func (p *plan) agentFileOption() string {
	path := p.profile.EnvFile
	if p.cwd != p.project.path {
		path = filepath.Join(p.project.path, path)
	}
	return "--env-file " + hostpath.Quote(path)
}

// some lists the first few of names.
func some(names []string) string {
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}

func (p *plan) loadEnvFile(l *config.Layer, path string) error {
	path, err := p.absolute(path, l.Dir)
	if err != nil {
		return err
	}
	vars, err := p.readEnvFile(path)
	for _, v := range vars {
		p.env.set(variable{name: v.Name, value: v.Value, origin: fmt.Sprint(path, ":", v.Line), explicit: true})
	}
	return err
}

func (p *plan) readEnvFile(path string) ([]envfile.Var, error) {
	found, err := p.resolver.Resolve(path)
	if _, planted := errors.AsType[*hostpath.EscapeError](err); planted {
		return nil, err
	}
	var data []byte
	if p.resolver.Writable(found.Real) != "" {
		data, err = hostpath.ReadFile(filepath.Dir(found.Real), filepath.Base(found.Real), envfile.MaxSize)
	} else {
		data, err = readOwnFile(path)
	}
	if err != nil { // it wraps the cause, and repeats the path
		return nil, hint.Errorf("cannot read the env file %q: %w", path, errors.Unwrap(err)).Hint("it must be a file of NAME=VALUE lines, of at most 1 MiB")
	}
	vars, err := envfile.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	file := envFile{real: found.Real}
	for _, v := range vars {
		file.names = append(file.names, v.Name)
	}
	p.env.files = append(p.env.files, file)
	return vars, nil
}

// readOwnFile reads a file that no box can write. It may be a pipe, as with
// --env-file <(pass show keys).
func readOwnFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, envfile.MaxSize+1))
}
