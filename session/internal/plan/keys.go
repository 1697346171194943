package plan

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/editor"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/keys"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/repo"
)

const (
	boxKnownHosts = guest.Dir + "/known_hosts"
	boxSSHConfig  = "/etc/ssh/ssh_config"
)

// found is what the first plan learned from the user's programs and editor. A
// grant plans again, and must neither wait for those nor get another answer.
type found struct {
	settled   bool
	ssh       map[string]*keys.SSHHost // by grant
	git       *keys.Git
	signer    *keys.Signer
	github    *keys.GitHub
	clipboard *keys.Clipboard
	window    *editor.Window
	piped     map[string][]byte // env files, by path, since one that is a pipe can be read only once
	obeyed    []string          // the programs that may run outside, and their settings
}

// canWrite reports whether a box can change what a host path leads to.
func (p *Plan) canWrite(path string) bool {
	for ; filepath.IsAbs(path) && path != "/"; path = filepath.Dir(path) {
		place, err := p.resolver.Resolve(path)
		if _, planted := errors.AsType[*hostpath.EscapeError](err); planted {
			return true
		}
		if place.Real != "" {
			return p.resolver.Writable(place.Real) != ""
		}
	}
	return false
}

// keepOutside refuses a wider plan that can write what the services run or obey outside the box.
func (p *Plan) keepOutside(wider *Plan) error {
	if len(p.SSH) == 0 && p.Signer == nil && p.Clipboard == nil && p.Notify == "" {
		return nil
	}
	for _, path := range slices.Concat(p.found.obeyed, filepath.SplitList(p.Host.Getenv("PATH"))) {
		if wider.canWrite(path) && !p.canWrite(path) {
			return hint.Errorf("--ssh, --sign, --clipboard or --notify can run or obey %q outside this box", path).
				Hint("grant a folder without it, or start a box without those options")
		}
	}
	return nil
}

// Outside returns the means to run the user's programs outside the box. Its Find
// and Check are not for concurrent use.
func (p *Plan) Outside() keys.Outside {
	// A proxy command or a signer may look for more programs.
	path := slices.DeleteFunc(filepath.SplitList(p.Host.Getenv("PATH")), func(dir string) bool { return p.Real(dir) == "" || p.canWrite(dir) })
	host := Host{Env: append(slices.Clip(p.Host.Env), "PATH="+strings.Join(append(path, "/usr/bin", "/bin"), ":"))}
	check := func(path string) error {
		if p.canWrite(path) {
			return hint.Errorf("%q is where a box can write, and it would count outside", path).Hint("move it out of the project, and of each --rw")
		}
		if !p.found.settled {
			p.found.obeyed = append(p.found.obeyed, path)
		}
		return nil
	}
	find := func(name string) (found string, err error) {
		found = name
		if !strings.Contains(name, "/") {
			found, err = host.LookPath(name)
		}
		if err == nil {
			_, err = os.Stat(found)
		}
		if err != nil || !filepath.IsAbs(found) {
			return "", hint.Errorf("cannot find %q", name).Hint("install it outside the project, in a folder on PATH")
		}
		return found, check(found)
	}
	return keys.Outside{Home: p.Home, Env: host.Env, Find: find, Check: check}
}

// UsersGit returns the config that the user's git has in the project. A fork is to act as its project does.
func (p *Plan) UsersGit() (git *keys.Git, err error) {
	if p.found.git != nil {
		return p.found.git, nil
	}
	git, err = keys.ReadGit(p.Outside(), cmp.Or(p.Spelled(p.Project.Path), "/"), config.Git.Last(p.Layers).Value != repo.ReadWrite.String())
	if !p.found.settled {
		p.found.git = git
	}
	return git, err
}

// Spelled returns a real folder as the user named it. Git also tries that name for includeIf "gitdir:".
func (in *Inputs) Spelled(dir string) string {
	if len(in.Project.links) > 0 && in.Real(in.Project.spelled) == dir {
		return in.Project.spelled
	}
	return dir
}

// planKeys looks up what --ssh and --sign grant.
func (p *planner) planKeys() error {
	defer p.steerGit()
	if p.Call.NoProject {
		return nil
	}
	for _, l := range p.Layers {
		for _, grant := range config.SSH.In(l) {
			if err := p.grantSSH(l, grant); err != nil {
				if err := p.demand(l.Flags, fmt.Errorf("ssh %s (%s): %w", grant, config.SSH.Origin(l), err)); err != nil {
					return err
				}
			}
		}
	}
	if sign := config.Sign.Last(p.Layers); sign.Value {
		return p.grantSigning(sign.Origin)
	}
	return nil
}

// steerGit overrides the settings of git's that would not work in the box as they do outside.
func (p *planner) steerGit() {
	if v := p.Env.Find("GIT_CONFIG_PARAMETERS"); v == nil || v.Explicit {
		return
	}
	// The fork of a linked worktree has its git directory at another path, to which other includes apply.
	if p.Fork != nil {
		if dotGit, err := os.Lstat(p.Project.Path + "/.git"); err == nil && dotGit.Mode().IsRegular() {
			if git, err := p.UsersGit(); err == nil && git.Identity() != "" {
				p.addGitConfig(git.Identity())
			}
		}
	}
	if p.Signer == nil {
		p.addGitConfig("'commit.gpgSign=false' 'tag.gpgSign=false' 'tag.forceSignAnnotated=false' 'push.gpgSign=false'")
	}
	if slices.ContainsFunc(p.SSH, (*keys.SSHHost).HasGitCommand) {
		p.addGitConfig("'core.sshCommand=ssh'") // the user's command runs outside
	}
}

// grantSSH treats a config as advice and a flag as a demand, as planNetwork does.
func (p *planner) grantSSH(l *config.Layer, grant string) (err error) {
	if p.Spec.Network.Mode == nsbox.NetNone {
		if l.Flags {
			return hint.Errorf("it needs a network").Hint("add --net public")
		}
		return nil
	}
	host := p.found.ssh[grant]
	if host == nil && p.found.settled {
		return nil
	}
	if host == nil {
		var git *keys.Git
		if _, missing := p.Outside().Find("git"); missing == nil {
			if git, err = p.UsersGit(); err != nil {
				return err
			}
		}
		if host, err = keys.FindSSHHost(p.Outside(), git, grant); err != nil {
			return err
		}
		if p.found.ssh == nil {
			p.found.ssh = map[string]*keys.SSHHost{}
		}
		p.found.ssh[grant] = host
	}
	// A later grant for one name replaces an earlier one.
	p.SSH = append(slices.DeleteFunc(p.SSH, func(old *keys.SSHHost) bool { return old.Alias == host.Alias }), host)
	p.rule("ssh", grant+" at "+host.Address(), config.SSH.Origin(l))
	if p.Allowlist.Value {
		_, err = p.tools.Allow("ssh")
	}
	return err
}

func (p *planner) grantSigning(origin string) error {
	if !p.found.settled {
		git, err := p.UsersGit()
		if err == nil {
			p.found.signer, err = keys.FindSigner(git)
		}
		if err != nil {
			return p.demand(p.isFlag(config.Sign), fmt.Errorf("sign (%s): %w", origin, err))
		}
	}
	if p.Signer = p.found.signer; p.Signer == nil {
		return nil
	}
	p.rule("sign", p.Signer, origin)
	if !p.found.git.IsOn("commit.gpgsign") && p.isFlag(config.Sign) {
		p.Notes = append(p.Notes, hint.Errorf("your git config does not sign commits, so only git commit -S will in the box").
			Hint("to sign all of them here: git config commit.gpgSign true"))
	}
	p.Layout.Add(layout.By(origin), mounts.Symlink("nsbox", guest.GitSigner))
	// The box's git decides by its config what to sign, and names the key to this program.
	p.addGitConfig("'gpg.format=openpgp' 'gpg.program=" + guest.GitSigner + "'")
	return nil
}

// GitDir returns the project's git directory, or "".
func (p *Plan) GitDir() string {
	if p.Git == nil {
		return ""
	}
	return p.Git.GitDir()
}

// HasServices reports whether the box is granted anything that needs a socket.
func (p *Plan) HasServices() bool {
	return len(p.SSH) > 0 || p.Signer != nil || p.GitHub != nil || p.Clipboard != nil
}

// addKeys points the box's ssh at the services. Where ssh has no key, or git no
// token for GitHub, they say which option is missing.
func (p *planner) addKeys() {
	origin := layout.By(byNsbox)
	if p.HasServices() {
		p.Layout.Add(origin, mounts.Mount{Source: boxes.ServicesPath(p.State, p.boxID()), Target: guest.Services, NoFollow: true})
	}
	if v := p.Env.Find("GIT_CONFIG_PARAMETERS"); v != nil && !v.Explicit {
		// Git asks its helpers in order, so this one runs only if the user's have no answer.
		p.addGitConfig("'credential.https://github.com.helper=" + guest.Program + " credential'")
	}
	// Ssh puts the name into a shell command, so one with a quote is left out.
	sections, known, others := "", "", `*,!*'*`
	for i, host := range p.SSH {
		sections += host.Config(boxKnownHosts, guest.Program+" connect "+SSHService(i)+" %p")
		known += host.KnownHost()
		others += ",!" + host.Alias
		for _, path := range host.SystemConfigs {
			if end, _ := p.Layout.Reach(path); path != boxSSHConfig && end != boxSSHConfig {
				p.Layout.Add(origin, mounts.File(end, "Include "+boxSSHConfig+"\n"))
			}
		}
	}
	if known != "" {
		p.Layout.Add(origin, mounts.File(boxKnownHosts, known))
	}
	sections += fmt.Sprintf("Match originalhost %q exec \"%s ssh '%%n:%%p'\"\nHost *\n", others, guest.Program)
	p.Layout.Prepend(origin, boxSSHConfig, sections)
}

// SSHService names the service of the host at an index of [Plan.SSH].
func SSHService(i int) string { return fmt.Sprint("ssh-", i) }
