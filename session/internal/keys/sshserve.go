package keys

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/frame"
	"github.com/nsbox/nsbox/session/internal/guest"
)

const (
	maxSSHCall  = 8 << 10
	maxSessions = 10 // at once on one connection, as with sshd

	// streamOnly overrides each setting of the user's that would give the server more than the command's
	// streams, such as the SSH agent, or that would start something which outlasts the box.
	streamOnly = "-a -x -k -e none -o ClearAllForwardings=yes -o PermitLocalCommand=no -o ControlMaster=no"

	// askpass kills an ssh that asks a question. Without an answer, ssh would try the next key, which
	// may be another account's. A mere notice, such as to touch a security key, is passed on.
	askpass = "#!/bin/sh\nprintf '%s\\n' \"$1\" >&2\n[ \"$SSH_ASKPASS_PROMPT\" = none ] || kill -KILL 0\n"
)

// SSHServer answers the box's ssh for one host.
type SSHServer struct {
	host    *SSHHost
	env     []string
	log     func(string)
	refused func(error)
}

// Server returns the server for h. It may write in dir, a folder that no box sees.
// It calls refused with the reason when a command does not run.
func (h *SSHHost) Server(dir string, log func(string), refused func(error)) (*SSHServer, error) {
	s := &SSHServer{host: h, env: []string{"SSH_ASKPASS_REQUIRE=force"}, log: log, refused: refused}
	if h.outside.getenv("SSH_ASKPASS") != "" && h.outside.getenv("DISPLAY")+h.outside.getenv("WAYLAND_DISPLAY") != "" {
		return s, nil // the box cannot read what the user types into a window
	}
	s.env = append(s.env, "SSH_ASKPASS="+dir+"/askpass")
	return s, os.WriteFile(dir+"/askpass", []byte(askpass), 0o700)
}

// sshCall holds everything about a login that the box can choose.
type sshCall struct {
	user, command string
	subsystem     bool
	terminal      string // the value of $TERM, if it wants one
	protocol      string // the value of $GIT_PROTOCOL
	gitSetting    string // core.sshCommand in the repository where it is
}

// Serve answers one ssh of the box. Before the SSH protocol starts, the box's proxy command
// sends the port that it wants, and the core.sshCommand of the repository that it runs in.
func (s *SSHServer) Serve(ctx context.Context, box *net.UnixConn) error {
	data, err := frame.Read(box, maxSSHCall)
	if err != nil {
		return err
	}
	port, gitSetting, _ := strings.Cut(string(data), " ")
	if h := s.host; port != h.settings["port"] {
		number, _ := strconv.ParseUint(port, 10, 16) // the box's text is not repeated
		return hint.Errorf("--ssh %s is for port %s, and not %d", h.Alias, h.settings["port"], number).
			Hint("start the box again with --ssh %s:%d", h.Alias, number)
	}
	if err := guest.Accept(box); err != nil {
		return err
	}
	config := &ssh.ServerConfig{NoClientAuth: true} // only this box has the socket
	config.AddHostKey(s.host.hostKey)
	conn, channels, requests, err := ssh.NewServerConn(box, config)
	if err != nil {
		return nil //nolint:nilerr // the box has hung up, or is not ssh
	}
	go ssh.DiscardRequests(requests)
	running := make(chan struct{}, maxSessions)
	for offer := range channels {
		if offer.ChannelType() != "session" || len(running) == maxSessions {
			_ = offer.Reject(ssh.Prohibited, fmt.Sprintf("nsbox forwards no ports, and runs %d commands on one connection", maxSessions))
			continue
		}
		running <- struct{}{}
		go func() {
			defer func() { <-running }()
			s.session(ctx, offer, sshCall{user: conn.User(), gitSetting: gitSetting})
		}()
	}
	for range maxSessions { // no ssh may outlive the box
		running <- struct{}{}
	}
	return nil
}

// session takes the requests of RFC 4254 up to the one that starts a command, and runs that.
func (s *SSHServer) session(ctx context.Context, offer ssh.NewChannel, call sshCall) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	for request := range requests {
		known, starts := call.take(request.Type, request.Payload)
		if request.Reply(known, nil) != nil || !starts {
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		go func() {
			ssh.DiscardRequests(requests) // until the box closes the channel
			cancel()
		}()
		status, err := s.run(ctx, call, channel)
		if err != nil && ctx.Err() == nil {
			s.refused(err)
			fmt.Fprintln(channel.Stderr(), "nsbox:", hint.Text(err))
		}
		_ = channel.CloseWrite()
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(status)}))
		return
	}
}

// take adds one request of a session to the call. Starts is set if it starts the command.
func (c *sshCall) take(kind string, payload []byte) (known, starts bool) {
	var first struct {
		Text string
		Rest []byte `ssh:"rest"`
	}
	valid := ssh.Unmarshal(payload, &first) == nil
	switch {
	case kind == "shell":
		return true, true
	case valid && (kind == "exec" || kind == "subsystem"):
		c.command, c.subsystem = first.Text, kind == "subsystem"
		return true, true
	case valid && kind == "pty-req":
		if c.terminal = first.Text; !isPlain(c.terminal) {
			c.terminal = "dumb"
		}
		return true, false
	case valid && kind == "env" && first.Text == "GIT_PROTOCOL" && strings.HasSuffix(string(first.Rest), "version=2"):
		c.protocol = "version=2"
		return true, false
	}
	return false, false
}

// isPlain reports whether a name is one word to a shell. Ssh puts the user's name into a ProxyCommand.
func isPlain(name string) bool {
	return name != "" && name[0] != '-' && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789._-+@") == ""
}

// commandLine returns the user's ssh with its arguments. The box's text comes after "--", so that
// it cannot be an option. The one exception is the user's name, which has to be plain.
func (h *SSHHost) commandLine(call sshCall) ([]string, error) {
	if !isPlain(call.user) || h.onlyUser != "" && call.user != h.onlyUser {
		return nil, hint.Errorf("--ssh does not let the box log in to %s as %.40q", h.Alias, call.user).Hint("start the box again with --ssh USER@%s", h.Alias)
	}
	program := h.plain
	if strings.HasPrefix(call.command, "git-") {
		if program = h.forGit; h.gitRefusal != nil {
			return nil, h.gitRefusal
		}
		if call.gitSetting != "" && call.gitSetting != "ssh" && call.gitSetting != h.gitSetting && h.outside.getenv("GIT_SSH_COMMAND") == "" {
			return nil, hint.Errorf("git has another core.sshCommand there than the project had at the start, so it may need another key").
				Hint("start a box in that repository")
		}
	}
	args := slices.Concat(program, strings.Fields(streamOnly), h.options, []string{"-T"})
	if call.terminal != "" {
		args[len(args)-1] = "-tt"
	}
	// If the user's name is only ssh's default, -l is left out, so that git's ssh command can still set one.
	if h.onlyUser != "" || call.user != h.settings["user"] || call.user != h.outside.getenv("USER") {
		args = append(args, "-l", call.user)
	}
	if call.protocol != "" {
		args = append(args, "-o", "SendEnv=GIT_PROTOCOL")
	}
	if call.subsystem {
		args = append(args, "-s")
	}
	if call.command == "" {
		return append(args, "--", h.Alias), nil
	}
	return append(args, "-o", "RemoteCommand=none", "--", h.Alias, call.command), nil
}

// run joins the channel to the user's ssh, and returns its exit status.
func (s *SSHServer) run(ctx context.Context, call sshCall, channel ssh.Channel) (int, error) {
	const failed = 255 // as with ssh
	args, err := s.host.commandLine(call)
	if err != nil {
		return failed, err
	}
	cmd := s.host.outside.command(ctx, args[0], args[1:]...)
	cmd.Env, cmd.Stderr = slices.Concat(cmd.Env, s.env, []string{"TERM=" + call.terminal, "GIT_PROTOCOL=" + call.protocol}), channel.Stderr()
	// The kernel sends Pdeathsig when the starting thread ends, so that thread has to outlive ssh.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	s.log("ssh: login to " + s.host.Alias)
	if err := pipe(cmd, channel); cmd.ProcessState == nil {
		return failed, err
	}
	if !cmd.ProcessState.Exited() {
		return failed, hint.Errorf("your ssh had a question about %s, and nsbox asks none on the terminal", s.host.Alias).
			Hint("outside the box, ssh-add your key or connect once, so that this asks nothing: ssh %s", strings.Join(append(s.host.options, s.host.Alias), " "))
	}
	return cmd.ProcessState.ExitCode(), nil
}

// pipe runs cmd on a stream. It delivers all output, however slow the reader is, and does not wait for the input to end.
func pipe(cmd *exec.Cmd, stream io.ReadWriter) error {
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(in, stream)
		in.Close()
	}()
	_, _ = io.Copy(stream, out)
	out.Close()
	return cmd.Wait()
}
