package session

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/profile"
)

// inputs is all that the user has said, in any place.
type inputs struct {
	Request
	caller
	cwd      string
	profile  *profile.Profile
	call     profile.Call // if the agent is to run
	project  project
	user     *config.File
	layers   config.Layers
	resolver *hostpath.Resolver
}

// begin reads the inputs that do not depend on the project.
func begin(request Request) (in *inputs, err error) {
	in = &inputs{Request: request, cwd: workingDir(), resolver: hostpath.NewResolver()}
	in.caller, in.user, in.profile, err = loadProfile(request.Profile)
	return in, err
}

// gather reads every input.
func gather(request Request) (*inputs, error) {
	in, err := begin(request)
	if err != nil {
		return nil, err
	}
	if in.Agent && len(in.profile.Find) == 0 {
		return nil, hint.Errorf("%q is not an agent", in.profile.Name).Hint("use nsbox run -- COMMAND")
	}
	in.project, err = in.findProject()
	if _, unfit := errors.AsType[*unfitError](err); unfit && in.Agent && in.profile.Call(in.Args, false).NoProject {
		err = nil
	}
	if err != nil {
		return nil, err
	}
	own, err := in.trustedConfig(in.project.path)
	if err != nil {
		return nil, err
	}
	if err := in.stack(own); err != nil {
		return nil, err
	}
	if in.Agent {
		noContinue := config.Last(in.layers, "no-continue", false, func(s *config.Settings) *bool { return s.NoContinue })
		in.call = in.profile.Call(in.Args, !noContinue.Value)
	}
	return in, nil
}

// trustedConfig returns a project's config, or nil if there is no project.
func (in *inputs) trustedConfig(project string) (*config.File, error) {
	if project == "" {
		return nil, nil
	}
	file, err := config.LoadProject(project)
	if err != nil {
		return nil, err
	}
	if err := config.Trusted(in.state, file, in.user); err != nil {
		return nil, fmt.Errorf("%w%s", err, in.sameProject())
	}
	return file, nil
}

// sameProject returns the options with which a later command finds this
// project and this state again.
func (in *inputs) sameProject() string { return in.finding(in.project.path) }

func (in *inputs) finding(project string) (options string) {
	if in.Project != "" || project != in.cwd {
		options = " --project " + hostpath.Quote(project)
	}
	if in.home != strings.TrimSuffix(os.Getenv("HOME"), "/") && in.profile.Vars.RealHome != "" {
		options += " --profile " + in.profile.Name
	}
	return options
}

// stack orders the settings: the user's config, the project's, variables, flags.
func (in *inputs) stack(own *config.File) error {
	in.layers = config.Layers{{Settings: in.user.Settings, File: in.user, Dir: in.project.path}}
	if own != nil {
		in.layers = append(in.layers, &config.Layer{Settings: own.Settings, File: own, Dir: in.project.path})
	}
	vars := in.profile.Vars
	variables := &config.Layer{Dir: in.cwd, Variables: map[string]string{"rw": vars.RW, "bin": vars.Bin}}
	variables.RW, variables.Bin = strings.Fields(os.Getenv(vars.RW)), strings.Fields(os.Getenv(vars.Bin))

	flags := &config.Layer{Dir: in.cwd}
	for _, option := range in.Options {
		if err := flags.Set(option.Name, option.Value); err != nil {
			return err
		}
	}
	in.layers = append(in.layers, variables, flags)
	return nil
}

// fromProject reports whether a layer is the project's, and so a stranger's.
func (in *inputs) fromProject(l *config.Layer) bool { return l.File != nil && l.File != in.user }

// byProfile is the origin of what the profile asks for.
func (in *inputs) byProfile() string { return "profile " + in.profile.Name }
