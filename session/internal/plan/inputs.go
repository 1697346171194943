package plan

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// Inputs is all that the user has said, in any place.
type Inputs struct {
	Request Request
	Host    Host
	User
	BoxID   string // empty unless a box is to start
	Cwd     string // real
	Profile *profile.Profile
	Call    profile.Call // if the agent is to run
	Project Project
	Fork    *fork.Fork      // nil unless the box works on a copy of the project
	Config  *config.File    // the user's own
	Configs *config.Project // all config files, and whether they are trusted
	Layers  config.Layers

	kept       []config.Restriction // these are among the Layers, though gone from their file
	ungranted  []ungranted          // paths in the agent's flags that are not among the Layers
	unrecorded []string             // real paths that the snapshot lacks
}

// ReadUser reads the inputs that do not depend on the project: who the caller
// is, their config, and the profile as that config amends it.
func ReadUser(host Host, request Request) (in *Inputs, err error) {
	in = &Inputs{Request: request, Host: host, Cwd: host.Dir}
	name := cmp.Or(request.Profile, profile.Run)
	// Where the config is depends on the built-in profile, if there is one.
	homeVariable := ""
	if in.Profile, err = profile.Load(name, nil); err == nil {
		homeVariable = in.Profile.Vars.RealHome
	}
	if in.User, err = findUser(host, homeVariable); err != nil {
		return in, err
	}
	if in.Config, err = config.LoadUser(in.ConfigPath); err != nil {
		return in, err
	}
	if _, amended := in.Config.Profiles[name]; amended || in.Profile == nil {
		in.Profile, err = profile.Load(name, in.Config.Profiles)
	}
	if err == nil && in.Profile.Vars.RealHome != homeVariable {
		in.User, err = findUser(host, in.Profile.Vars.RealHome)
	}
	return in, err
}

// Read reads every input.
func Read(host Host, request Request) (*Inputs, error) {
	in, err := ReadUser(host, request)
	if err != nil {
		return nil, err
	}
	if request.Agent && len(in.Profile.Find) == 0 {
		return nil, hint.Errorf("%q is not an agent", in.Profile.Name).Hint("use nsbox run -- COMMAND")
	}
	// A call such as --version can run from the home, with no project mounted.
	needsProject := !request.Agent || !in.Profile.Call(request.Args, false).Aside
	if err := in.FindProject(); err != nil && (needsProject || !errors.Is(err, errUnfit)) {
		return nil, err
	}
	if !needsProject && in.Project.Path != "" && in.settingsAround(in.Project.Path, in.Config) != "" {
		in.Project = Project{} // so there is nothing to ask about
	}
	if err := in.Stack(in.Project.Path); err != nil {
		return nil, err
	}
	if err := in.widenToRepository(); err != nil {
		return nil, err
	}
	if in.Layers, err = withSavedGrants(in.Layers, in.State, in.Project.Path); err != nil {
		return nil, err
	}
	if in.Fork, err = findFork(request, cmp.Or(in.Real(in.State), in.State), in.Project.Path); err != nil {
		return nil, err
	}
	if request.Agent {
		in.Call = in.Profile.Call(request.Args, !config.NoContinue.Last(in.Layers).Value)
	}
	if in.Layers, in.ungranted, err = withTypedPaths(in); err != nil {
		return nil, err
	}
	return in, nil
}

// Stack sets the layers: the machine's config and the user's, those of the project
// unless that is empty, the preset, variables, and flags.
func (in *Inputs) Stack(project string) (err error) {
	if in.Configs, err = in.WeighConfigs(project); err != nil {
		return err
	}
	vars := in.Profile.Vars
	variables := &config.Layer{Settings: config.Settings{}, Dir: in.Cwd}
	for option, variable := range map[string]string{config.RW.Name: vars.RW, config.Bin.Name: vars.Bin} {
		for value := range strings.FieldsSeq(in.Host.Getenv(variable)) {
			if err := variables.Set(option, value, "$"+variable); err != nil {
				return err
			}
		}
	}
	flags := &config.Layer{Settings: config.Settings{}, Dir: in.Cwd, Flags: true}
	preset := ""
	for _, option := range in.Request.Options {
		if err := flags.Set(option.Name, option.Value, ""); err != nil {
			return err
		}
		last := config.Preset.Last(config.Layers{flags}).Value
		if preset != "" && last != preset { // the box would silently lack the first one's restrictions
			return hint.Errorf("a box takes one preset, and got %q and %q", preset, last).Hint("write a preset that has the options of both")
		}
		preset = last
	}
	in.Layers, in.kept, err = in.Configs.Use(preset, in.OptionsToFind(in.Project.Path))
	for _, l := range in.Layers.Users() {
		l.Dir = in.Project.Path
	}
	in.Layers = append(in.Layers, variables, flags)
	return err
}

// withSavedGrants puts the project's saved grants before the preset, the variables and the
// flags, so that those of one run still win.
func withSavedGrants(layers config.Layers, stateDir, project string) (config.Layers, error) {
	if project == "" {
		return layers, nil
	}
	saved, err := config.LoadGrants(stateDir, project)
	layers = slices.DeleteFunc(slices.Clone(layers), func(l *config.Layer) bool { return l.Grants })
	if saved != nil {
		afterFiles := slices.IndexFunc(layers, func(l *config.Layer) bool { return l.File == nil || l.Preset != "" })
		layers = slices.Insert(layers, afterFiles, saved)
	}
	return layers, err
}

// findFork returns the fork that the request names, or nil.
func findFork(request Request, realState, project string) (*fork.Fork, error) {
	switch name, err := request.ForkName(); {
	case name == "" && err == nil && request.From() != "":
		return nil, hint.Errorf("--from says where a new fork starts").Hint("add --fork NAME")
	case name == "" || project == "":
		return nil, err
	case hostpath.Within(project, realState):
		return nil, hint.Errorf("the project holds nsbox's state, where its fork would be").Hint("set XDG_STATE_HOME to a folder outside the project")
	default:
		return fork.Named(realState, project, name)
	}
}

// Files returns the host's folder that the box works in: the project, or its fork.
func (in *Inputs) Files() string {
	if in.Fork != nil {
		return in.Fork.Files()
	}
	return in.Project.Path
}

// OptionsToFind returns the options with which a later command finds a project
// and this state folder again.
func (in *Inputs) OptionsToFind(project string) string {
	if in.Fork != nil {
		return in.OptionsToFindProject() + " --fork " + in.Fork.Name
	}
	return in.optionsToFind(project)
}

// OptionsToFindProject is [Inputs.OptionsToFind] for the project itself, also if there is a fork.
func (in *Inputs) OptionsToFindProject() string {
	if in.Fork != nil {
		return in.optionsToFind(in.Fork.Project)
	}
	return in.optionsToFind(in.Project.Path)
}

func (in *Inputs) optionsToFind(project string) (options string) {
	if in.Request.Project != "" || project != in.Cwd {
		options = " --project " + hostpath.Quote(project)
	}
	return options + in.optionToFindState()
}

// optionToFindState is empty unless the profile puts the state in another home than $HOME.
func (in *Inputs) optionToFindState() string {
	if in.Home != strings.TrimSuffix(in.Host.Getenv("HOME"), "/") && in.Profile.Vars.RealHome != "" {
		return " --profile " + in.Profile.Name
	}
	return ""
}

// NetMode returns the network that the layers ask for.
func (in *Inputs) NetMode() nsbox.NetMode {
	switch config.Net.Last(in.Layers).Value {
	case config.NetHost:
		return nsbox.NetHost
	case config.NetPublic:
		return nsbox.NetPublic
	case config.NetAllow:
		return nsbox.NetAllow
	}
	return nsbox.NetNone
}

// ByProfile is the origin of what the profile asks for.
func (in *Inputs) ByProfile() string { return "profile " + in.Profile.Name }

// RequestStore returns the project's requests.
func (in *Inputs) RequestStore() requests.Store {
	return requests.Store{StateDir: in.State, Project: in.Project.Path}
}

// boxID returns the box's ID, or a word that stands for it in a plan that will not run.
func (in *Inputs) boxID() string { return cmp.Or(in.BoxID, "ID") }
