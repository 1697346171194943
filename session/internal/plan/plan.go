// Package plan decides what a session will do. It turns a request, the user's
// config, a profile and an explicit [Host] into a [Plan]. It only reads the file
// system, so --dry-run and why say what a run would do.
package plan

import (
	"fmt"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/chats"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/editor"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/keys"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/toolchain"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Plan is what a session will do. Nothing changes it once [New] has returned.
type Plan struct {
	*Inputs
	Spec    nsbox.Spec
	Command []string
	Notes   []hint.Message // what to tell the user before the start
	Rules   []Rule         // the options in force, but for mounts and variables

	// Differences are among the Notes, but for one that is the Refusal: the reason
	// why this box, which can be described, may not start.
	Differences []Difference
	Refusal     error

	// Requests are what the box lacks and the user has not answered yet.
	Requests []requests.Request

	// Digests are files, by path, that spare the next start the search of large settings.
	Digests map[string][]byte

	Writable  []string // real host paths, the sandbox home aside
	BoxHome   string   // $HOME in the box
	HomePlan  *home.Plan
	Chats     *chats.Store // nil unless the profile says where they are
	Git       *repo.Plan   // nil without a project
	Remote    Remote       // of a fork
	Allowlist config.Choice[bool]
	Env       Environment
	Snapshot  bool
	SSH       []*keys.SSHHost
	Signer    *keys.Signer // nil without --sign
	GitHub    *keys.GitHub // nil without --secret GH_TOKEN
	Clipboard *keys.Clipboard
	Notify    string // the shell command that tells the user of a stop or a request, or ""
	Editor    *editor.Window
	// MarksTurns is set if the agent tells of each prompt, through the channel.
	MarksTurns bool

	// MissingConfig is the real path of a config that has to be made before it can be hidden.
	MissingConfig string

	Masks  Masks
	Layout layout.Layout
	Tree   layout.Tree

	tools *toolchain.Tools

	named       follow.Result // what the user's settings name
	typedInVain []typed
	granted     []Option // by nsbox allow, since the start
}

// Rule is an option in force, and where it came from.
type Rule struct{ Name, Value, Origin string }

// planner is a plan in the making, with what only its steps need.
type planner struct {
	agent           string // its path, if the profile has one
	agentIsShadowed bool   // a launcher of nsbox has its name

	*Plan
	answers []requests.Request // the user's, once a step has asked for one
	private []string           // real host paths that no box sees

	system chan []mounts.Mount // they depend on nothing, and are a third of the work
	files  string              // where to read what the box will have as its project
}

// For reads the inputs and makes the plan.
func For(host Host, request Request) (*Plan, error) {
	in, err := Read(host, request)
	if err != nil {
		return nil, err
	}
	return New(in)
}

// New makes the plan. It uses up the inputs.
func New(in *Inputs) (*Plan, error) {
	p := &planner{Plan: &Plan{Inputs: in}, system: make(chan []mounts.Mount, 1)}
	go func() { p.system <- mounts.System() }()
	for _, step := range []func() error{
		p.checkProject,
		p.beginFork,
		p.grantTyped,
		p.findWritable,
		p.planCall,
		p.planNesting,
		p.planHome,
		p.planGit,
		p.planPrograms,
		p.followSettings,
		p.planEnv,
		p.sayKeyring,
		p.planNetwork,
		p.planLogins,
		p.checkBaseURLs,
		p.planKeys,
		p.planClipboard,
		p.planEditor,
		p.planGPU,
		p.planNotify, p.noteKept,
		p.planLimits,
		p.planMounts,
		p.planSettings,
		p.planServers,
		p.planFetched,
		p.sayDifferences,
		p.finishFork,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p.Spec.Env = p.Env.list()
	p.found.settled = true
	return p.Plan, nil
}

// choose returns the value of an option, and notes it among the plan's rules.
func choose[T comparable](p *planner, option *config.Option[T], fallback T) T {
	choice := option.LastOr(p.Layers, fallback)
	p.rule(option.Name, choice.Value, choice.Origin)
	return choice.Value
}

func (p *planner) planLimits() error {
	p.Spec.Timeout = choose(p, config.Timeout, 0)
	p.Spec.Pids = int(choose(p, config.Pids, 0))
	p.Spec.Memory = choose(p, config.Memory, 0)
	p.Spec.CPUs = choose(p, config.CPUs, 0)
	p.planTmpSize()
	p.Spec.StrictExec = choose(p, config.StrictExec, false)
	p.Snapshot = choose(p, config.Snapshot, p.Request.Agent || p.Request.Profile != "" && len(p.Profile.Find) > 0) && p.Project.Path != "" && !p.Call.NoProject
	if p.Spec.StrictExec {
		p.Spec.Executable = p.tools.Executables()
	}
	if p.Spec.Pids == 0 && !p.Spec.StrictExec {
		return nil
	}
	switch supported := nsbox.Supported(); {
	case p.Spec.Pids > 0 && !supported.Pids:
		return hint.Errorf("the number of processes cannot be limited for root, nor before Linux 5.14").
			Hint("run nsbox as an ordinary user, or lift the limit with --pids 0")
	case p.Spec.StrictExec && !supported.StrictExec:
		return hint.Errorf("this kernel cannot restrict execution: that needs Linux 5.19 with Landlock on").Hint("do without, by --strict-exec=false")
	}
	return nil
}

// planTmpSize says what the engine does under a limit on memory.
func (p *planner) planTmpSize() {
	size := config.TmpSize.Last(p.Layers)
	if most := p.Spec.Memory / 4; most > 0 && (size.Value == 0 || size.Value > most) {
		if size.Value > most {
			p.note(hint.Errorf("/tmp gets only %s, a quarter of the box's memory", words.Size(most)).
				Hint("for all of --tmp-size: --memory %s", words.Size(4*min(size.Value, 1<<60))))
		}
		size.Value, size.Origin = most, "a quarter of memory"
	}
	p.Spec.TmpSize = size.Value
	p.rule(config.TmpSize.Name, size.Value, size.Origin)
}

func (p *planner) planGit() (err error) {
	if p.Project.Path == "" {
		return nil
	}
	choice := config.Git.Last(p.Layers)
	p.rule("git", choice.Value, choice.Origin)
	mode, err := repo.ParseMode(choice.Value)
	if err != nil {
		return err
	}
	// A git directory in the sandbox home could be forged too.
	if p.Git, err = repo.NewPlan(p.files, p.Host.Getenv("HOME"), mode, append(p.homeWritable(), p.onHost(p.Writable)...)); err != nil {
		return err
	}
	if p.Fork != nil {
		p.forkedGit()
	}
	p.note(p.Git.Notes...)
	for _, m := range p.Git.Mounts {
		if m.Writable {
			p.addWritable(m.Source)
		}
	}
	return nil
}

// rule notes an option. It runs at every start, so it only formats.
func (p *planner) rule(name string, value any, origin string) {
	p.Rules = append(p.Rules, Rule{name, fmt.Sprint(value), origin})
}

func (p *planner) note(notes ...hint.Message) { p.Notes = append(p.Notes, notes...) }
