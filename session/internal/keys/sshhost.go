package keys

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// SSHHost is a host that a box may log in to, as the user's own ssh would reach it.
type SSHHost struct {
	Alias string // what the user types
	User  string // the only one allowed, if the grant named one

	outside  Outside
	settings map[string][]string // as `ssh -G` prints them
	hostKeys []string            // each as "TYPE BASE64"
	programs struct{ ssh, agent, add string }
}

// FindSSHHost looks up a grant of the form [USER@]HOST[:PORT] in the user's settings.
func FindSSHHost(o Outside, grant string) (*SSHHost, error) {
	h := &SSHHost{outside: o, settings: map[string][]string{}}
	target, port, hasPort := strings.Cut(grant, ":")
	args := []string{"-G", "--", target}
	if hasPort {
		args = append([]string{"-p", port}, args...)
	}
	h.Alias = target[strings.LastIndexByte(target, '@')+1:]
	h.User = strings.TrimSuffix(strings.TrimSuffix(target, h.Alias), "@")

	// The programs are found now, since the finder is only for planning.
	var errs [3]error
	h.programs.ssh, errs[0] = o.Find("ssh")
	h.programs.agent, errs[1] = o.Find("ssh-agent")
	h.programs.add, errs[2] = o.Find("ssh-add")
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	if err := h.checkVersion(); err != nil {
		return nil, err
	}
	if err := h.readSettings(args); err != nil {
		return nil, hint.Default(err, "check your settings with: ssh -G "+hostpath.Quote(target))
	}
	if err := h.checkProxy(); err != nil {
		return nil, err
	}
	return h, h.findHostKeys()
}

// readSettings refuses settings that a box can write. They can name a command to
// run outside, and ssh reads them again for each ProxyJump.
func (h *SSHHost) readSettings(args []string) error {
	if err := h.outside.Check(h.outside.Home + "/.ssh/config"); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var debug strings.Builder
	ssh := h.outside.command(ctx, h.programs.ssh, append([]string{"-v"}, args...)...)
	ssh.Stderr = &debug
	text, err := output(ssh)
	if err != nil {
		return err
	}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		h.settings[key] = append(h.settings[key], value)
	}
	for line := range strings.Lines(debug.String()) {
		if file := settingsFile(strings.TrimSpace(line)); file != "" {
			if err := h.outside.Check(h.outside.expandHome(file)); err != nil {
				return err
			}
		}
	}
	return nil
}

// settingsFile returns the file that a line of `ssh -v` says was read or looked for, or "".
func settingsFile(line string) string {
	if rest, missing := strings.CutSuffix(line, " matched no files"); missing {
		_, pattern, _ := strings.Cut(rest, ": include ")
		return pattern
	}
	_, file, _ := strings.Cut(line, "Reading configuration data ")
	return file
}

// checkProxy refuses a ProxyCommand that names a file which the box could write, and then have run outside.
func (h *SSHHost) checkProxy() error {
	command := os.Expand(h.setting("proxycommand"), h.outside.getenv)
	for word := range strings.FieldsFuncSeq(command, func(c rune) bool { return strings.ContainsRune(" \t\"'=;|&<>()", c) }) {
		if err := h.outside.Check(h.expand(word)); err != nil {
			return fmt.Errorf("your ProxyCommand: %w", err)
		}
	}
	return nil
}

// checkVersion refuses an ssh that would not tell the agent which server it has reached.
func (h *SSHHost) checkVersion() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	version, _ := h.outside.command(ctx, h.programs.ssh, "-V").CombinedOutput() // without a version it counts as old
	var major, minor int
	_, _ = fmt.Sscanf(string(version), "OpenSSH_%d.%d", &major, &minor)
	if major < 8 || major == 8 && minor < 9 {
		return hint.Errorf("your ssh is %.40q, and only OpenSSH 8.9 and later can keep a key to one host", bytes.TrimSpace(version)).
			Hint("upgrade OpenSSH, or push from outside the box")
	}
	return nil
}

// setting returns "" also for the word by which ssh turns one off.
func (h *SSHHost) setting(key string) string {
	if values := h.settings[key]; len(values) > 0 && values[0] != "none" {
		return values[0]
	}
	return ""
}

// Address returns the server, as HOST:PORT.
func (h *SSHHost) Address() string { return net.JoinHostPort(h.setting("hostname"), h.setting("port")) }

func (h *SSHHost) findHostKeys() error {
	name, port := h.setting("hostname"), h.setting("port")
	if port != "22" {
		name = "[" + name + "]:" + port
	}
	name = cmp.Or(h.setting("hostkeyalias"), name)
	var revoked []string
	for file := range strings.FieldsSeq(h.setting("userknownhostsfile") + " " + h.setting("globalknownhostsfile")) {
		// A box that could add a line would make any server count as this host.
		file = h.outside.expandHome(file)
		if err := h.outside.Check(file); err != nil {
			return err
		}
		// It fails for a missing file, and for one without the host.
		found, _ := h.outside.ask(nil, "ssh-keygen", "-F", name, "-f", file)
		for line := range strings.Lines(found) {
			switch fields := strings.Fields(line); {
			case len(fields) < 3 || fields[0] == "#" || fields[0] == "@cert-authority":
			case fields[0] == "@revoked":
				revoked = append(revoked, strings.Join(fields[2:min(4, len(fields))], " "))
			default:
				h.hostKeys = append(h.hostKeys, fields[1]+" "+fields[2])
			}
		}
	}
	h.hostKeys = slices.DeleteFunc(h.hostKeys, func(key string) bool { return slices.Contains(revoked, key) })
	if len(h.hostKeys) == 0 {
		return hint.Errorf("you do not know the host key of %s yet, and a certificate authority does not count", name).
			Hint("connect once outside the box, and check the fingerprint: ssh -p %s %s", port, hostpath.Quote(h.Alias))
	}
	return nil
}

// KnownHosts returns the host's lines for the box's known_hosts.
func (h *SSHHost) KnownHosts() (text string) {
	for _, key := range h.hostKeys {
		text += h.Alias + " " + key + "\n"
	}
	return text
}

// Config returns the host's section of the box's ssh_config. Its arguments are
// the box's known_hosts, agent socket and proxy command.
func (h *SSHHost) Config(knownHosts, agent, proxy string) string {
	return fmt.Sprintf("Host %s\n\tUser %q\n\tPort %s\n\tHostKeyAlias %[1]s\n\tUserKnownHostsFile %[4]s\n\tStrictHostKeyChecking yes\n"+
		"\tUpdateHostKeys no\n\tIdentityAgent %s\n\tForwardAgent no\n\tProxyCommand %s\n",
		h.Alias, h.setting("user"), h.setting("port"), knownHosts, agent, proxy)
}

// expand fills in the tokens of ssh_config(5) that paths and commands use.
func (h *SSHHost) expand(text string) string {
	return h.outside.expandHome(strings.NewReplacer("%%", "%", "%d", h.outside.Home, "%h", h.setting("hostname"), "%n", h.Alias,
		"%p", h.setting("port"), "%r", h.setting("user"), "%u", h.outside.getenv("USER")).Replace(text))
}
