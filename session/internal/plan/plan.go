// Package plan decides what a session will do. It turns a request, the user's
// config, a profile and an explicit [Host] into a [Plan]. It only reads the file
// system, so --dry-run and why say what a run would do.
//
// [Read] gathers the [Inputs], and [New] runs the steps. A step takes the results of
// the earlier steps that it depends on, and returns its own. It tells the user things
// through a [reporter], from which no step can read what another has said. Three results
// grow while the steps run: the programs, the variables and the layout. A step that adds to one
// either has it as an argument, or returns [additions].
package plan

import (
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/chats"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/repo"
)

// Plan is what a session will do. Nothing changes it once [New] has returned.
type Plan struct {
	*Inputs
	Report
	Programs
	Services

	Spec     nsbox.Spec
	Command  []string
	Env      *Environment
	Snapshot bool
	// MarksTurns is set if the agent tells nsbox of each prompt.
	MarksTurns bool

	Writable []string // real host paths, apart from the sandbox home
	BoxHome  string   // $HOME in the box
	HomePlan *home.Plan
	Chats    *chats.Store // nil unless the profile says where the agent keeps them
	Git      *repo.Plan   // nil without a project
	Remote   Remote
	Masks    Masks
	Layout   *layout.Layout
	Tree     layout.Tree

	// Digests are files to save, by path. They spare the next start the search of large settings.
	Digests map[string][]byte
	// MissingConfig is the real path of a config that has to be made before it can be hidden.
	MissingConfig string

	granted []Option // by nsbox allow, since the start
}

// For reads the inputs and makes the plan.
func For(host Host, request Request) (*Plan, error) {
	in, err := Read(host, request)
	if err != nil {
		return nil, err
	}
	return New(in)
}

// New makes the plan, which then owns the inputs.
func New(in *Inputs) (*Plan, error) {
	system := inBackground(mounts.System)
	r := newReporter(in)
	checkProject(in, r)
	site, err := planSite(in, r)
	if err != nil {
		return nil, err
	}
	uses := inBackground(func() projectUses { return findUses(site.work) })

	// Choose what the box gets.
	if in.Call, err = checkCall(in, r); err != nil {
		return nil, err
	}
	mayNest := planNesting(in, r)
	programs, err := planPrograms(in, site, r)
	if err != nil {
		return nil, err
	}
	named, unknownVariables := followSettings(in, site, programs, r)
	env, err := planEnv(in, site, programs, named, r)
	if err != nil {
		return nil, err
	}
	askForVariables(in, unknownVariables, env, r)
	access, err := planAccess(in, site.home, programs, named.Server, env, r)
	if err != nil {
		return nil, err
	}
	spec, err := planSpec(in, programs.tools, access.network, mayNest, r)
	if err != nil {
		return nil, err
	}
	files, err := planFiles(in, site, programs, system(), named.Needs, access, spec.TmpSize, env, r)
	if err != nil {
		return nil, err
	}
	askForTools(in, site, programs.tools, uses(), files, env, r)
	if in.Host.Embedded && !in.Request.Agent && !access.services.HasServices() {
		in.Host.Program = "" // another Go tool enters only a box that needs it
	}

	// The box's README describes all of this, and then becomes a part of the box.
	p := &Plan{
		Inputs: in, Programs: programs, Services: access.services, Spec: spec, Env: env, Snapshot: files.snapshot,
		Writable: site.work.onHost(site.writable), BoxHome: site.home.path, HomePlan: site.home.Plan, Chats: site.home.chats, Git: site.git,
		Remote: files.remote, Masks: files.masks, Layout: files.layout, Digests: named.Save, MissingConfig: files.missingConfig,
	}
	readme := p.Brief()
	if err := addGuest(in, programs, access.services, readme, files.layout, mayNest, env); err != nil {
		return nil, err
	}
	if p.Command, p.MarksTurns, err = planCommand(in, programs.agent, readme, files.layout, env, r); err != nil {
		return nil, err
	}
	tree, shell, err := finishTree(in, site.home.path, files, env, r)
	if err != nil {
		return nil, err
	}
	if len(p.Command) == 0 {
		p.Command = []string{shell}
	}

	// These steps depend on what the finished tree has.
	p.HomePlan.Copies = fitManagers(in, site, tree, access.network, env, r)
	p.Spec.Network = openNamedServers(in, site.home, named, access.network, env, r)
	checkDifferences(in, site.home, programs, files, tree, access.network.Secrets, env, r)
	if len(spec.Executable) > 0 && in.Host.Program != "" {
		p.Spec.Executable = append(p.Spec.Executable, guest.Program)
	}
	p.Tree, p.Spec.Mounts, p.Spec.Sockets = tree, tree.Mounts(), files.sockets
	p.Spec.Dir, p.Spec.Env = site.startDir(), env.list()
	p.Report = r.finish(in, programs)
	in.lookups.done = true
	return p, nil
}

// inBackground starts slow work that shares nothing with the steps. The result waits for it, and can be called once.
func inBackground[T any](work func() T) (result func() T) {
	done := make(chan T, 1)
	go func() { done <- work() }()
	return func() T { return <-done }
}

// These are the origins of what no option asks for.
const (
	byNsbox  = "nsbox"
	bySystem = "system"
	byState  = "nsbox's state"
)

// additions are what a feature asks of the box's files, variables and programs.
type additions struct {
	mounts    []layout.Entry
	withheld  []string // the names of variables that the box must not get
	variables []Variable
	gitConfig []string // settings that outrank every file of git's
	programs  []string // names to allow, if the box has only chosen programs
}

func (a *additions) mount(origin string, list ...mounts.Mount) {
	for _, m := range list {
		a.mounts = append(a.mounts, layout.Entry{Mount: m, Origin: layout.By(origin)})
	}
}

// set adds a variable whose value is no secret.
func (a *additions) set(origin, name, value string) {
	a.variables = append(a.variables, Variable{Name: name, Value: value, Origin: origin, Plain: true})
}

// SystemMounts returns how many mounts at the head of the list show nothing of the host but
// its system. They can be made before the session has prepared anything.
func (p *Plan) SystemMounts() int {
	for i, e := range p.Tree {
		usesHost := e.Kind == mounts.KindBind || e.Kind == mounts.KindHidden || e.Kind == mounts.KindPinned
		if usesHost && e.Origin.Text != bySystem {
			return i
		}
	}
	return len(p.Tree)
}
