package keys

import (
	"cmp"
	"crypto/ed25519"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// SSHHost is a host that a box may log in to. The user's own ssh makes each connection, so
// it alone chooses the key and the route, and checks the server. The box's ssh reaches only
// a server in the supervisor, which passes on a command and its streams.
type SSHHost struct {
	Alias string // what the user types
	// SystemConfigs are the system-wide settings of the user's ssh. Conda's has its own.
	SystemConfigs []string

	outside  Outside
	onlyUser string            // if the grant named one
	options  []string          // the grant's port
	settings map[string]string // as `ssh -G` prints them
	hostKey  ssh.Signer        // of the supervisor's server

	// These start the user's ssh, for plain commands and for git's.
	plain, forGit []string
	gitSetting    string // the project's core.sshCommand
	gitRefusal    error  // why forGit must not run
}

// FindSSHHost looks up a grant of the form [USER@]HOST[:PORT]. Git is nil if the user has none.
func FindSSHHost(o Outside, git *Git, grant string) (*SSHHost, error) {
	target, port, hasPort := strings.Cut(grant, ":")
	h := &SSHHost{outside: o, Alias: target[strings.LastIndexByte(target, '@')+1:]}
	h.onlyUser = strings.TrimSuffix(strings.TrimSuffix(target, h.Alias), "@")
	if hasPort {
		h.options = []string{"-p", port}
	}
	program, err := o.Find("ssh")
	if err = cmp.Or(err, o.Check(o.Home+"/.ssh/config"), o.Check(o.getenv("SSH_ASKPASS"))); err != nil {
		return nil, err
	}
	h.plain, h.forGit = []string{program}, []string{program}
	h.settings, err = h.readSettings(h.plain, append(h.options, target)...)
	for _, jump := range strings.FieldsFunc(h.settings["proxyjump"], func(c rune) bool { return c == ',' }) {
		_, jumpErr := h.readSettings(h.plain, "ssh://"+strings.TrimPrefix(jump, "ssh://"))
		err = cmp.Or(err, jumpErr)
	}
	if err != nil {
		return nil, hint.Default(err, "check your settings with: ssh -G "+hostpath.Quote(target))
	}
	if git != nil {
		h.gitRefusal = h.findGitCommand(git, target)
	}
	_, key, _ := ed25519.GenerateKey(nil) // the system's source of randomness does not fail
	h.hostKey, err = ssh.NewSignerFromKey(key)
	return h, err
}

// choosesKey matches a command that does no more than choose a key.
const (
	choosesKey = `^(/usr/bin/)?ssh( +(` + keyFlag + `|-o *(` + keyOption + `=` + keyPath + `|` + quotedOption + `)|-F *(/dev/null|none)))* *$`

	keyPath      = `(\$HOME)?[\w~/.@+-]+`
	keyFlag      = `-i *(` + keyPath + `|"` + keyPath + `"|'` + keyPath + `')`
	keyOption    = `(?i:IdentityFile|IdentitiesOnly|IdentityAgent|AddKeysToAgent)`
	quotedOption = `"` + keyOption + `[= ]` + keyPath + `"|'` + keyOption + `[= ]` + keyPath + `'`
)

// findGitCommand finds what the user's git runs as ssh in the project.
func (h *SSHHost) findGitCommand(git *Git, target string) error {
	setting := git.all["core.sshcommand"]
	command := h.outside.getenv("GIT_SSH_COMMAND")
	if h.gitSetting = setting.value; command == "" {
		command = setting.value
		if err := git.check("core.sshCommand", setting); err != nil {
			return err
		}
		// The repository may have come from anywhere, and the user may never have run git in it.
		if setting.inRepository && !regexp.MustCompile(choosesKey).MatchString(command) {
			return hint.Errorf("the repository's core.sshCommand does more than choose a key, so it does not run outside the box").
				Hint("start the box with that command in $GIT_SSH_COMMAND")
		}
	}
	if program := h.outside.getenv("GIT_SSH"); command == "" && program != "" {
		command = hostpath.Quote(program)
	}
	if command == "" {
		return nil
	}
	// Git would run the command in the project, and nsbox runs it in /. There ssh would miss a
	// file that a relative path names, and would try another key.
	for _, word := range strings.FieldsFunc(command, isSeparator) {
		if info, err := os.Stat(git.dir + "/" + word); err == nil && !info.IsDir() && word != "ssh" {
			return hint.Errorf("your git's ssh command names %q, which a box can write", word).Hint("move it out of the project")
		}
	}
	if err := h.checkPaths(command); err != nil {
		return err
	}
	h.forGit = []string{"/bin/sh", "-c", command + ` "$@"`, "ssh"}
	_, err := h.readSettings(h.forGit, append(h.options, target)...)
	return err
}

// notObeyed are the settings that may name a path which the box can write. They name
// keys, which run nothing, or streamOnly turns them off.
var notObeyed = strings.Fields("identityfile certificatefile localcommand remotecommand localforward remoteforward setenv")

// readSettings refuses settings that a box can write, or that name such a file. Ssh reads
// them again for each connection, and they can run a command outside.
func (h *SSHHost) readSettings(program []string, target ...string) (map[string]string, error) {
	var debug strings.Builder
	text, err := h.outside.ask(func(cmd *exec.Cmd) { cmd.Stderr = &debug }, program[0], slices.Concat(program[1:], []string{"-v", "-G"}, target)...)
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(strings.TrimSpace(line), " "); !slices.Contains(notObeyed, key) {
			settings[key] = value
			err = cmp.Or(err, h.checkPaths(value))
		}
	}
	// These lines name each file that ssh read or looked for, and each command of a Match.
	for line := range strings.Lines(debug.String()) {
		line = strings.TrimSpace(line)
		if at := strings.IndexByte(line, '/'); at >= 0 && strings.HasSuffix(strings.Replace(line, "/ssh/", "/", 1), "/etc/ssh_config") {
			h.SystemConfigs = append(h.SystemConfigs, line[at:])
		}
		if strings.HasPrefix(line, "debug") {
			err = cmp.Or(err, h.checkPaths(line))
		}
	}
	return settings, err
}

func isSeparator(c rune) bool { return strings.ContainsRune(" \t\"'=;|&<>()", c) }

// checkPaths refuses a text that names a file which a box could write. A path may have
// spaces, so each word is also tried with all that follows it.
func (h *SSHHost) checkPaths(text string) error {
	text = strings.ReplaceAll(os.Expand(text, h.outside.getenv), "%d/", "~/")
	for _, word := range strings.FieldsFunc(text, isSeparator) {
		text = text[strings.Index(text, word):]
		for _, path := range []string{word, text} {
			if err := h.outside.Check(h.outside.expandHome(path)); err != nil {
				return fmt.Errorf("your settings for ssh: %w", err)
			}
		}
		text = text[len(word):]
	}
	return nil
}

// HasGitCommand reports whether the project's git has a core.sshCommand.
func (h *SSHHost) HasGitCommand() bool { return h.gitSetting != "" }

// Address returns the server, as HOST:PORT.
func (h *SSHHost) Address() string {
	return net.JoinHostPort(h.settings["hostname"], h.settings["port"])
}

// KnownHost returns the host's line for the box's known_hosts.
func (h *SSHHost) KnownHost() string {
	return h.Alias + " " + string(ssh.MarshalAuthorizedKey(h.hostKey.PublicKey()))
}

// Config returns the host's section of the box's ssh_config. Its arguments are the
// box's known_hosts and proxy command.
func (h *SSHHost) Config(knownHosts, proxy string) string {
	return fmt.Sprintf("Host %s\n\tUser %q\n\tPort %s\n\tHostKeyAlias %[1]s\n\tUserKnownHostsFile %[4]s\n\tUpdateHostKeys no\n\tProxyCommand %s\n",
		h.Alias, h.settings["user"], h.settings["port"], knownHosts, proxy)
}
