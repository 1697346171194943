package keys

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// SSHAgent is an SSH agent that signs in to one host, and does nothing else.
//
// Behind it are the user's own agent, and a private ssh-agent. That holds the key
// files which need no passphrase, and checks the server's signature on a session.
type SSHAgent struct {
	host    *SSHHost
	private string   // the socket of the private agent
	users   string   // the user's, if any
	public  []string // the public keys that the settings name
	log     func(string)
}

// StartAgent starts the private agent with its socket in dir, an open folder that
// no box sees. That agent ends with ctx, or with this process.
func (h *SSHHost) StartAgent(ctx context.Context, dir int, log func(string)) (*SSHAgent, error) {
	// A socket's address is short, so it goes through this process's descriptor.
	name := safefs.TempName()
	a := &SSHAgent{host: h, private: safefs.ProcPath(dir) + "/" + name, users: h.usersAgent(), log: log}
	inDir := func(cmd *exec.Cmd) *exec.Cmd {
		cmd.Dir = fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), dir)
		cmd.Env = append(cmd.Env, "SSH_AUTH_SOCK="+name, "SSH_ASKPASS_REQUIRE=never")
		return cmd
	}
	agent := inDir(h.outside.command(ctx, h.programs.agent, "-a", name, "/bin/sh", "-c", `echo; read -r _; kill "$SSH_AGENT_PID"`))
	lifeline, inErr := agent.StdinPipe()
	ready, outErr := agent.StdoutPipe()
	agent.Cancel = func() error { return lifeline.Close() }
	if err := errors.Join(inErr, outErr, agent.Start()); err != nil {
		return nil, err
	}
	_, err := ready.Read(make([]byte, 1))
	go agent.Wait() //nolint:errcheck // it is only reaped
	if err != nil {
		return nil, fmt.Errorf("%s did not start", h.programs.agent)
	}

	var locked []string
	for _, file := range h.settings["identityfile"] {
		file = h.expand(file)
		// With an agent, the setting may name the public key itself.
		public, _ := os.ReadFile(strings.TrimSuffix(file, ".pub") + ".pub")
		a.public = append(a.public, string(public))
		if _, err := os.Stat(file); err == nil && inDir(h.outside.command(ctx, h.programs.add, "-q", "--", file)).Run() != nil {
			locked = append(locked, file)
		}
	}
	return a, a.checkKeys(locked)
}

func (h *SSHHost) usersAgent() string {
	socket := cmp.Or(h.settings["identityagent"]...)
	switch variable, isVariable := strings.CutPrefix(socket, "$"); {
	case socket == "none":
		return ""
	case socket == "" || socket == "SSH_AUTH_SOCK":
		return h.outside.getenv("SSH_AUTH_SOCK")
	case isVariable:
		return h.outside.getenv(strings.Trim(variable, "{}"))
	}
	return h.expand(socket)
}

func (a *SSHAgent) checkKeys(locked []string) error {
	c, err := a.open()
	if err != nil {
		return err
	}
	defer c.close()
	if c.users != nil {
		_ = c.users.SetDeadline(time.Now().Add(patience)) // an agent that was forwarded over a dead link never answers
	}
	switch {
	case len(c.keys()) > 0:
		return nil
	case len(locked) > 0:
		return hint.Errorf("your key %q for %s is locked or unreadable, and no SSH agent of yours has it", locked[0], a.host.Alias).
			Hint("ssh-add %s", hostpath.Quote(locked[0]))
	case a.users != "" && c.users == nil:
		return hint.Errorf("your SSH agent at %q does not answer, and you have no key file for %s", a.users, a.host.Alias).
			Hint(`start one, and add your key: eval "$(ssh-agent)" && ssh-add`)
	}
	return hint.Errorf("you have no SSH key for %s, in an agent or in a file", a.host.Alias).Hint("ssh-add YOUR_KEY, or set IdentityFile in ~/.ssh/config")
}

// conversation is one connection from the box. An agent ties a session to a connection.
type conversation struct {
	*SSHAgent
	private, users net.Conn
	bound          *binding
}

func (a *SSHAgent) open() (c *conversation, err error) {
	c = &conversation{SSHAgent: a}
	if c.private, err = net.Dial("unix", a.private); err != nil {
		return nil, err
	}
	c.users, _ = net.Dial("unix", a.users) // the key files may do without it
	return c, nil
}

func (c *conversation) close() {
	c.private.Close()
	if c.users != nil {
		c.users.Close()
	}
}

// Serve answers a connection from the box until that closes.
func (a *SSHAgent) Serve(ctx context.Context, box *net.UnixConn) error {
	c, err := a.open()
	if err != nil {
		return err
	}
	defer c.close()
	defer context.AfterFunc(ctx, c.close)()
	for {
		request, err := readMessage(box)
		if err != nil {
			return nil // the box has hung up, or is not ssh
		}
		if _, err := box.Write(appendField(nil, c.answer(request))); err != nil {
			return nil
		}
	}
}

func (c *conversation) answer(request []byte) []byte {
	switch request[0] {
	case msgListKeys:
		keys := c.keys()
		reply := binary.BigEndian.AppendUint32([]byte{msgKeys}, uint32(len(keys)))
		for _, key := range keys {
			reply = appendField(appendField(reply, key.public), nil)
		}
		return reply
	case msgExtension:
		if c.bind(request) {
			return []byte{msgSuccess}
		}
	case msgSign:
		if holder := c.mayLogIn(request); holder != nil {
			c.log("ssh: login to " + c.host.Alias)
			return call(holder, request)
		}
	}
	c.log(fmt.Sprintf("%sa request of type %d to the SSH agent", Refused, request[0]))
	return []byte{msgFailure}
}

type heldKey struct {
	public []byte
	holder net.Conn
}

// keys returns the keys that the user's ssh would offer to this host.
func (c *conversation) keys() (keys []heldKey) {
	if c.users != nil {
		for _, key := range listKeys(c.users) {
			named := slices.ContainsFunc(c.public, func(text string) bool { return sameKey(key, text) })
			if named || c.host.setting("identitiesonly") != "yes" {
				keys = append(keys, heldKey{key, c.users})
			}
		}
	}
	for _, key := range listKeys(c.private) {
		if !slices.ContainsFunc(keys, func(k heldKey) bool { return bytes.Equal(k.public, key) }) {
			keys = append(keys, heldKey{key, c.private})
		}
	}
	return keys
}

// bind accepts one session, which the granted host has signed.
func (c *conversation) bind(request []byte) bool {
	b, ok := parseBinding(request)
	if !ok || c.bound != nil {
		return false
	}
	if !slices.ContainsFunc(c.host.hostKeys, func(text string) bool { return sameKey(b.hostKey, text) }) {
		return false
	}
	if call(c.private, request)[0] != msgSuccess { // it verifies the signature
		return false
	}
	if c.users != nil {
		call(c.users, request) // for keys that the user has tied to hosts; other agents ignore it
	}
	c.bound = &b
	return true
}

// mayLogIn returns the agent that is to sign, if the request is a login in the bound session.
func (c *conversation) mayLogIn(request []byte) net.Conn {
	l, ok := parseLogin(request)
	switch {
	case !ok || c.bound == nil || !bytes.Equal(l.session, c.bound.session):
		return nil
	case l.hostKey != nil && !bytes.Equal(l.hostKey, c.bound.hostKey):
		return nil
	case c.host.User != "" && string(l.user) != c.host.User:
		return nil
	}
	for _, key := range c.keys() {
		if bytes.Equal(key.public, l.key) {
			return key.holder
		}
	}
	return nil
}
