package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/words"
)

// AllowCommand returns the line with which the user widens this box.
func (p *Plan) AllowCommand(arguments string) string {
	return strings.TrimSpace("nsbox allow --box " + p.boxID() + p.optionToFindState() + " " + arguments)
}

// Brief tells an agent, in about 200 words, what its box has and how to ask for more.
func (p *Plan) Brief() string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	line("# You are in an nsbox sandbox\n")
	line("This holds whatever else you were told about sandboxing. A missing file, a read-only error or a refused connection " +
		"may be the sandbox. Do not work around it: ask the user.\n")
	var writable []string
	for _, dir := range p.Writable {
		writable = append(writable, p.Layout.Fork.InBox(dir))
	}
	line("- Writable, and the user's own: %s.", cmp.Or(quoted(writable), "nothing"))
	if p.Fork != nil {
		line("- The project is a private copy. The user gets your commits with `git merge nsbox/%s`, and other work with `nsbox apply %[1]s`.", p.Fork.Name)
	}
	if p.Remote.Name != "" {
		line("- The remote `%s` is the user's repository, read-only and current. To settle a conflict: `git fetch %[1]s && git rebase %[1]s/HEAD`", p.Remote.Name)
	}
	line("- Read-only: the system and the user's tools. The rest of their files and variables, keys included, do not exist here.")
	if masked := p.Masks.Names; len(masked) > 0 {
		line("- Masked: %s, with placeholders for secrets, and read-only. If the work needs the real values: `%s`",
			quoted(masked), p.AllowCommand(revealOption(masked[0]).String()))
	}
	line("- $HOME is the box's own and lasts; the user does not see it. /tmp and all processes end with the box.")
	line("- Network: %s.", networkInWords(p.Spec.Network))
	if p.Spec.Memory > 0 {
		line("- Memory: %s in all, /tmp included. Beyond that a process is killed.", words.Size(p.Spec.Memory))
	}
	if p.Spec.CPUs > 0 {
		line("- Cores: the time of %v, whatever nproc says.", p.Spec.CPUs)
	}
	if p.Git != nil {
		line("- Git: %s", map[string]string{
			config.GitGuard: "commits work. Hooks, and config that runs commands, work in the box and stay there until the user approves: `" + p.AllowCommand("") + "`",
			config.GitRO:    "the repository is read-only.",
			config.GitRW:    "unrestricted.",
		}[config.Git.Last(p.Layers).Value])
	}
	if p.Git != nil && len(p.Git.Guarded) > 0 && !p.Git.Viewed && p.Fork == nil {
		line("- This .git is a copy. Its commits reach the user after each turn, and the user's new ones need a restart.")
	}
	var hosts []string
	for _, host := range p.SSH {
		hosts = append(hosts, host.Alias)
	}
	line("- SSH works for %s; more needs a restart with --ssh HOST.", cmp.Or(words.Some(hosts), "no host"))
	if p.GitHub != nil {
		line("- gh, and git over HTTPS, work with GitHub.")
	} else if p.Env.Find("GH_TOKEN") == nil {
		line("- gh needs a restart with --secret GH_TOKEN.")
	}
	if p.Git != nil && p.Signer == nil {
		line("- Commits are unsigned; signing needs a restart with --sign.")
	}
	line("- The user's Unix sockets are closed until granted with --ro.")
	if p.Spec.NoNesting {
		line("- bwrap and other sandboxes need a restart with --nested.")
	}
	if p.Host.Program != "" {
		line("\n`%s why PATH|HOST|PROGRAM|VARIABLE` tells whether the box is the cause.", guest.Program)
	}
	line("\nOnly the user can widen the box. Give them the exact line to run in another terminal. It acts at once, so then retry:\n")
	if p.Spec.Network.Mode.Relayed() {
		line("    %s\n    %s", p.AllowCommand("HOST"), p.AllowCommand("--host-port PORT"))
	}
	line("    %s\n    %s", p.AllowCommand("--ro ABSOLUTE_PATH"), p.AllowCommand("--rw ABSOLUTE_PATH"))
	return text.String()
}

func networkInWords(n nsbox.Network) string {
	switch n.Mode {
	case nsbox.NetHost:
		return "the user's own, unrestricted"
	case nsbox.NetPublic:
		return "the internet over TCP, but no private address. localhost is the box's own, not the user's"
	case nsbox.NetAllow:
		return "only " + cmp.Or(words.First(30, n.Allow), "loopback") + ". localhost is the box's own, not the user's"
	}
	return "none, until the user starts a box with another --net"
}

// quoted lists paths so that a strange name stays one piece of text.
func quoted(paths []string) string { return words.Some(words.Quoted(paths)) }
