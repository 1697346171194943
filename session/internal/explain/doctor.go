package explain

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/state"
)

// NoScopes is the warning for a kernel that cannot close the host's abstract sockets.
const NoScopes = "this kernel has no Landlock scopes (Linux 6.12), so with --net host the box reaches the host's abstract sockets"

// NoLaterSockets is the warning for a kernel that cannot close the sockets that appear while a box runs.
const NoLaterSockets = "only the host's Unix sockets that are there at the start are hidden: closing later ones needs Linux 7.1, outside any Landlock sandbox"

// Check is one thing that [Doctor] looked at.
type Check struct {
	Name   string `json:"name"`
	Status string `json:"status"` // on, unavailable, ok, absent, warning or failed
	Detail string `json:"detail"`
	Hint   string `json:"hint,omitempty"`

	Agent string `json:"-"`
	Topic string `json:"-"`
}

// checkOf returns a check with the status good if err is nil. Otherwise it has the status bad, and the cause and fix of err.
func checkOf(name, good, bad, detail string, err error) Check {
	if err == nil {
		return Check{Name: name, Status: good, Detail: detail}
	}
	return Check{Name: name, Status: bad, Detail: err.Error(), Hint: hint.Of(err).Fix}
}

// Doctor starts real boxes to see which protections this host has, and looks at
// each agent. It reports whether a box works.
func Doctor(ctx context.Context, host plan.Host, request plan.Request) (checks []Check, works bool) {
	in, err := plan.ReadUser(host, request)
	if err == nil {
		err = in.Stack("")
	}
	base := nsbox.Spec{Mounts: mounts.System(), Env: []string{"PATH=/usr/bin:/bin"}, Network: nsbox.Network{Mode: nsbox.NetHost}}
	hostProc := err == nil && config.HostProc.Last(in.Layers).Value
	if hostProc {
		for i, m := range base.Mounts {
			if m.Kind == mounts.KindProc {
				base.Mounts[i] = mounts.ReadOnly("/proc", "/proc")
			}
		}
	}
	checks, works = checkBoxes(ctx, base)
	if hostProc && works {
		checks = append(checks, Check{Name: "--host-proc", Status: "warning", Detail: "a box sees the processes outside it, and no sandbox starts inside it, not even an agent's own",
			Hint: "do without it where you can: nsbox doctor --host-proc=false says how"})
	}
	checks = append(checks, checkGit())
	if err != nil {
		return append(checks, checkOf("config", "", "failed", "", err)), works
	}
	checks = append(checks, checkConfig(in.Config), checkProject(host, request))
	checks = append(checks, checkOf("state", "ok", "failed", in.State, errors.Join(state.Check(in.State), canWrite(in.State))))
	for _, name := range profile.Names(in.Config.Profiles) {
		request.Profile = name
		for _, c := range checkAgent(host, request) {
			c.Agent, c.Topic, c.Name = name, c.Name, strings.TrimSpace(name+" "+c.Name)
			checks = append(checks, c)
		}
	}
	return checks, works
}

// checkConfig names the machine's config and the user's, if they are there.
func checkConfig(users *config.File) Check {
	var found []string
	for _, file := range users.Chain() {
		if file.Data != nil {
			found = append(found, file.Path)
		}
	}
	if found == nil {
		return Check{Name: "config", Status: "absent", Detail: users.Path}
	}
	return Check{Name: "config", Status: "ok", Detail: strings.Join(found, ", ")}
}

// checkProject plans nsbox run in the project. If that fails, the start of every agent would too.
func checkProject(host plan.Host, request plan.Request) Check {
	p, err := plan.For(host, request)
	if err != nil {
		return checkOf("project", "", "warning", "", err)
	}
	return Check{Name: "project", Status: "ok", Detail: p.Project.Path}
}

// checkGit says whether a box gets the view of a repository or a private copy. Both protect the repository.
func checkGit() Check {
	viewed := repo.CanServe()
	check := Check{Name: "git", Status: "on", Detail: "a box gets " + plan.GitWay(viewed)}
	if !viewed {
		check.Hint = "its commits arrive after each turn; to share them at once, let your user open /dev/fuse, as with docker run --device /dev/fuse"
	}
	return check
}

// inBox runs a shell script in a box. The script may use only the shell's own commands.
func inBox(ctx context.Context, spec nsbox.Spec, script string) (string, error) {
	out, err := nsbox.Command(ctx, spec, "/bin/sh", "-c", script).Output()
	if err != nil {
		err = diagnose(err, "")
	}
	return string(out), err
}

func checkBoxes(ctx context.Context, base nsbox.Spec) (checks []Check, works bool) {
	status, err := inBox(ctx, base, `while read -r name value; do echo "$name$value"; done </proc/self/status`)
	checks = []Check{checkOf("box", "ok", "failed", "a command ran in new user, PID, IPC, UTS, cgroup and mount namespaces", err)}
	if err != nil {
		return checks, false
	}
	protection := func(name, detail string, err error) {
		checks = append(checks, checkOf(name, "on", "unavailable", detail, err))
	}
	shows := func(lines ...string) error {
		for _, line := range lines {
			if !strings.Contains(status, "\n"+line+"\n") {
				return fmt.Errorf("the box's /proc/self/status lacks %s", line)
			}
		}
		return nil
	}
	try := func(change func(*nsbox.Spec)) error {
		spec := base
		change(&spec)
		_, err := inBox(ctx, spec, ":")
		return err
	}
	protection("capabilities", "commands have none, and can gain none", shows("CapEff:0000000000000000", "CapBnd:0000000000000000", "NoNewPrivs:1"))
	protection("seccomp", "no typing into the terminal, keyrings, bpf, io_uring or vsock", shows("Seccomp:2"))
	var scopes error
	if !nsbox.Supported().Scopes {
		scopes = hint.Errorf(NoScopes).Hint("every other --net closes that")
	}
	protection("landlock scopes", "no abstract sockets of the host, and no signals to init", scopes)
	protection("nesting", "a box cannot make mount namespaces without --nested", try(func(s *nsbox.Spec) { s.NoNesting = true }))
	var sockets error
	if !nsbox.Supported().LaterSockets {
		sockets = hint.Errorf(NoLaterSockets).Hint("keep the sockets of your own programs out of the project")
	}
	protection("unix sockets", "no socket of the host in the box's folders, unless you name it", sockets)
	protection("--strict-exec", "Landlock can enforce the allowlist", try(func(s *nsbox.Spec) { s.StrictExec = true }))
	protection("--pids", "processes can be limited", try(func(s *nsbox.Spec) { s.Pids = 100 }))
	protection("--memory", "memory can be limited", try(func(s *nsbox.Spec) { s.Memory = 64 << 20 }))
	protection("--cpus", "processor time can be limited", try(func(s *nsbox.Spec) { s.CPUs = 1 }))
	protection("--net none", "a box can have a network of its own", try(func(s *nsbox.Spec) { s.Network.Mode = nsbox.NetNone }))
	protection("--net allow", "connections can be relayed", try(func(s *nsbox.Spec) {
		s.Network = nsbox.Network{Mode: nsbox.NetAllow, Allow: []string{"example.com"}}
	}))
	var reduced error
	err = try(func(s *nsbox.Spec) {
		s.Network = nsbox.Network{Mode: nsbox.NetPublic, OnEvent: func(e nsbox.NetEvent) {
			if e.Kind == nsbox.NetReduced {
				reduced = hint.Errorf("%s", e.Reason).Hint("as root, run: modprobe -a nf_tables nft_nat nft_chain_nat")
			}
		}}
	})
	if err == nil && reduced != nil {
		return append(checks, checkOf("--net public", "", "warning", "", reduced)), true
	}
	protection("--net public", "a box reaches the internet on any TCP port, and nothing private", err)
	return checks, true
}
