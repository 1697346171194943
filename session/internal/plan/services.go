package plan

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/editor"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/keys"
)

// Services are what nsbox does outside the box on its behalf, with the user's keys and desktop.
type Services struct {
	SSH       []*keys.SSHHost
	Signer    *keys.Signer // nil without --sign
	GitHub    *keys.GitHub // nil without --secret GH_TOKEN
	Clipboard *keys.Clipboard
	Editor    *editor.Window
	Notify    string // the shell command that tells the user of a stop or a request, or ""

	added additions // what the box needs in order to use them
	said  Report
}

// HasServices reports whether the box is granted anything that needs a socket.
func (s *Services) HasServices() bool {
	return len(s.SSH) > 0 || s.Signer != nil || s.GitHub != nil || s.Clipboard != nil
}

// SSHService names the service of the host at an index of [Plan.SSH].
func SSHService(i int) string { return fmt.Sprint("ssh-", i) }

// planServices looks the services up for the first plan, and returns the same ones for each later plan.
func planServices(in *Inputs, github *githubSecret, r *reporter) (s Services, err error) {
	if in.lookups.services == nil {
		found, err := findServices(in, github)
		if err != nil {
			return s, err
		}
		in.lookups.services = found
	}
	s = *in.lookups.services
	r.made.Rules = append(r.made.Rules, s.said.Rules...)
	r.note(s.said.Notes...)
	s.Notify, err = planNotify(in, r)
	return s, err
}

func findServices(in *Inputs, github *githubSecret) (*Services, error) {
	s, r, online := &Services{}, &reporter{}, in.NetMode() != nsbox.NetNone
	if in.Call.NoProject {
		return s, nil
	}
	// An option from a config cannot be met in every terminal, so the box starts without it, and says so.
	// A flag that cannot be met is an error, after which nothing more is looked up.
	var failed error
	try := func(what, origin string, isFlag bool, find func() error) {
		if failed != nil {
			return
		}
		if err := find(); err != nil && isFlag {
			failed = fmt.Errorf("%s (%s): %w", what, origin, err)
		} else if err != nil {
			r.note(hint.Of(fmt.Errorf("%s (%s): %w", what, origin, err)))
		}
	}
	trySwitch := func(option *config.Option[bool], find func(*Inputs, string, *reporter) error) {
		if choice := option.Last(in.Layers); choice.Value {
			try(option.Name, choice.Origin, isFlag(in.Layers, option), func() error { return find(in, choice.Origin, r) })
		}
	}
	if github != nil && online {
		origin := config.Secret.Origin(github.layer)
		try("secret "+keys.GitHubVariable, origin, github.layer.Flags, func() error { return s.findGitHub(in, github.token, origin, r) })
	}
	for l, grant := range each(in.Layers, config.SSH) {
		if origin := config.SSH.Origin(l); online || l.Flags {
			try("ssh "+grant, origin, l.Flags, func() error { return s.findSSH(in, grant, origin, r) })
		}
	}
	trySwitch(config.Sign, s.findSigner)
	trySwitch(config.Clipboard, s.findClipboard)
	if in.Profile.IDE.Locks != "" || isFlag(in.Layers, config.IDE) {
		trySwitch(config.IDE, s.findEditor)
	}
	s.said = r.made
	return s, failed
}

var errNoNetwork = hint.Message{Cause: errors.New("it needs a network"), Fix: "add --net public"}

// findGitHub lets gh and git use a token that stays outside.
func (s *Services) findGitHub(in *Inputs, token, origin string, r *reporter) (err error) {
	const configDir = guest.Dir + "/gh"
	if s.GitHub, err = keys.FindGitHub(in.Outside(), token); err != nil {
		return err
	}
	r.rule("secret", keys.GitHubVariable+" for github.com, from "+s.GitHub.Source, origin)
	s.added.set(origin, keys.GitHubVariable, "(a placeholder)")
	s.added.set(origin, "GH_CONFIG_DIR", configDir)
	s.added.set(origin, "GH_NO_UPDATE_NOTIFIER", "1")
	s.added.mount(origin, mounts.File(configDir+"/config.yml", "version: \"1\"\nhttp_unix_socket: "+guest.Services+"/github\n"))
	// Git asks a helper only once GitHub has refused the token. The user's own helpers have nothing to give.
	s.added.gitConfig = append(s.added.gitConfig, "'credential.http://github.com.helper=' 'credential.http://github.com.helper="+guest.Program+" refused'")
	s.added.programs = append(s.added.programs, "gh")
	return nil
}

func (s *Services) findSSH(in *Inputs, grant, origin string, r *reporter) (err error) {
	if in.NetMode() == nsbox.NetNone {
		return errNoNetwork
	}
	var git *keys.Git
	if _, missing := in.Outside().Find("git"); missing == nil {
		if git, err = in.UsersGit(); err != nil {
			return err
		}
	}
	host, err := keys.FindSSHHost(in.Outside(), git, grant)
	if err != nil {
		return err
	}
	// A later grant for one name replaces an earlier one.
	s.SSH = append(slices.DeleteFunc(s.SSH, func(old *keys.SSHHost) bool { return old.Alias == host.Alias }), host)
	s.added.programs = append(s.added.programs, "ssh")
	r.rule("ssh", grant+" at "+host.Address(), origin)
	return nil
}

func (s *Services) findSigner(in *Inputs, origin string, r *reporter) error {
	git, err := in.UsersGit()
	if err != nil {
		return err
	}
	if s.Signer, err = keys.FindSigner(git); err != nil {
		return err
	}
	r.rule("sign", s.Signer, origin)
	if !git.IsOn("commit.gpgsign") && isFlag(in.Layers, config.Sign) {
		r.note(hint.Errorf("your git config does not sign commits, so only git commit -S will in the box").
			Hint("to sign all of them here: git config commit.gpgSign true"))
	}
	// The box's git decides by its config what to sign, and names the key to this program.
	s.added.mount(origin, mounts.Symlink("nsbox", guest.GitSigner))
	s.added.gitConfig = append(s.added.gitConfig, "'gpg.format=openpgp' 'gpg.program="+guest.GitSigner+"'")
	return nil
}

func (s *Services) findClipboard(in *Inputs, origin string, r *reporter) (err error) {
	if s.Clipboard, err = keys.FindClipboard(in.Outside()); err != nil {
		return err
	}
	r.rule("clipboard", s.Clipboard, origin)
	s.added.mount(origin, mounts.Symlink(guest.Program, guest.ClipboardDir+"/xclip"), mounts.Symlink(guest.Program, guest.ClipboardDir+"/wl-paste"))
	s.added.set(origin, "XDG_SESSION_TYPE", "x11") // Gemini CLI looks for an image only in a session of a known type
	return nil
}

// findEditor gives the agent the way to one window of the user's editor.
func (s *Services) findEditor(in *Inputs, origin string, r *reporter) error {
	ide := in.Profile.IDE
	switch {
	case ide.Locks == "":
		return hint.Errorf("the profile %s has no link to an editor", in.Profile.Name).Hint("claude has one; for your own agent, set ide.locks")
	case in.NetMode() == nsbox.NetNone:
		return errNoNetwork
	}
	dir := cmp.Or(in.Profile.HostPath(in.Host.Getenv, ide.Locks), filepath.Join(in.Home, ide.Locks))
	// A forged lock would open any port of the host.
	place, err := in.resolver.Resolve(dir)
	if err == nil && (place.Loose != "" || in.boxWrites(place.Real)) {
		return hint.Errorf("a box can write the editor's locks in %q", dir).Hint("leave out the option that makes them writable")
	}
	port, _ := strconv.Atoi(in.Host.Getenv(ide.PortVariable)) // only the editor's own terminals have it
	if s.Editor = editor.Find(place.Real, in.Cwd, in.Project.Path, port); s.Editor == nil {
		return hint.Errorf("no editor window has %q open, by the locks in %q", in.Project.Path, dir).
			Hint("open the project in an editor that has the agent's extension")
	}
	r.rule("ide", fmt.Sprint("the window at port ", s.Editor.Port), origin)
	if ide.PortVariable != "" {
		s.added.set(origin, ide.PortVariable, strconv.Itoa(s.Editor.Port))
	}
	return nil
}
