package session

import (
	"os"
	"time"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/gitguard"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// plan is what a session will do. Making one only reads the host.
type plan struct {
	*inputs

	spec    nsbox.Spec
	command []string
	notes   []string  // what to tell the user before the start
	rules   []Setting // the options in force, but for mounts and variables

	writable  []string // real host paths, the sandbox home aside
	private   []string // real host paths that no box sees
	boxHome   string   // $HOME in the box
	homePlan  *home.Plan
	git       *gitguard.Plan // nil without a project
	tools     *toolchain.Tools
	allowlist config.Choice[bool]
	env       environment
	snapshot  bool

	emptyConfig string // the real path of a config that has to be made before it can be hidden

	layout layout.Layout
	tree   layout.Tree
}

func newPlan(in *inputs) (*plan, error) {
	p := &plan{inputs: in}
	for _, step := range []func() error{
		p.findWritable,
		p.planHome,
		p.planGit,
		p.planPrograms,
		p.planEnv,
		p.planNetwork,
		p.planLimits,
		p.planMounts,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p.spec.Env = p.env.list()
	return p, nil
}

// choose returns the value of an option, and notes it among the plan's rules.
func choose[T comparable](p *plan, key string, fallback T, field func(*config.Settings) *T) T {
	choice := config.Last(p.layers, key, fallback, field)
	p.rule(key, choice.Value, choice.Origin)
	return choice.Value
}

func (p *plan) planLimits() error {
	p.spec.Timeout = choose(p, "timeout", 0, func(s *config.Settings) *time.Duration { return s.Timeout })
	p.spec.Pids = int(choose(p, "pids", 0, func(s *config.Settings) *int64 { return s.Pids }))
	p.spec.TmpSize = choose(p, "tmp-size", 0, func(s *config.Settings) *int64 { return s.TmpSize })
	p.spec.StrictExec = choose(p, "strict-exec", false, func(s *config.Settings) *bool { return s.StrictExec })
	p.snapshot = choose(p, "snapshot", p.Agent, func(s *config.Settings) *bool { return s.Snapshot }) && p.project.path != "" && !p.call.NoProject
	if p.spec.StrictExec {
		p.spec.Executable = p.tools.Executables()
	}
	if p.spec.Pids == 0 && !p.spec.StrictExec {
		return nil
	}
	switch supported := nsbox.Supported(); {
	case p.spec.Pids > 0 && !supported.Pids:
		return hint.Errorf("the number of processes cannot be limited for root, nor before Linux 5.14").
			Hint("run nsbox as an ordinary user, or lift the limit with --pids 0")
	case p.spec.StrictExec && !supported.StrictExec:
		return hint.Errorf("this kernel cannot restrict execution: that needs Linux 5.19 with Landlock on").Hint("do without, by --strict-exec=false")
	}
	return nil
}

func (p *plan) planGit() (err error) {
	if p.project.path == "" {
		return nil
	}
	choice := p.layers.Git()
	p.rule("git", choice.Value, choice.Origin)
	mode, err := gitguard.ParseMode(choice.Value)
	if err != nil {
		return err
	}
	// A git directory in the sandbox home could be forged too.
	if p.git, err = gitguard.NewPlan(p.project.path, os.Getenv("HOME"), mode, append(p.homeWritable(), p.writable...)); err != nil {
		return err
	}
	for _, note := range p.git.Notes {
		p.notes = append(p.notes, note.Error())
	}
	for _, m := range p.git.Mounts {
		if m.Writable {
			p.addWritable(m.Source)
		}
	}
	return nil
}
