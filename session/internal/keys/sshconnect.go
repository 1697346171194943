package keys

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hint"
)

// Connect joins the box's ssh to the server, by the route that the user's
// settings give. So the box needs no key for a jump host, and no network rule.
// The box first says which port it wants.
func (h *SSHHost) Connect(ctx context.Context, box *net.UnixConn) error {
	port, err := guest.ReadCall(box, 16)
	if err != nil {
		return err
	}
	number, err := strconv.ParseUint(string(port), 10, 16)
	if err != nil {
		return fmt.Errorf("%q is not a port", port)
	}
	if string(port) != h.setting("port") {
		return hint.Errorf("--ssh %s is for port %s, and not %d", h.Alias, h.setting("port"), number).
			Hint("start the box again with --ssh %s:%d", h.Alias, number)
	}
	if proxy := h.proxy(ctx); proxy != nil {
		return runProxy(proxy, box)
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", h.Address())
	if err != nil {
		return err
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := guest.Accept(box); err != nil {
		return err
	}
	guest.Join(server.(*net.TCPConn), box, box)
	return nil
}

// proxy returns the user's ProxyCommand or ProxyJump, if there is one.
func (h *SSHHost) proxy(ctx context.Context) *exec.Cmd {
	if command := h.setting("proxycommand"); command != "" {
		return h.outside.command(ctx, "/bin/sh", "-c", "exec "+h.expand(command))
	}
	jumps := h.setting("proxyjump")
	if jumps == "" {
		return nil
	}
	args := []string{"-o", "BatchMode=yes", "-W", h.Address()}
	if at := strings.LastIndexByte(jumps, ','); at >= 0 {
		args, jumps = append(args, "-J", jumps[:at]), jumps[at+1:]
	}
	return h.outside.command(ctx, h.programs.ssh, append(args, "ssh://"+strings.TrimPrefix(jumps, "ssh://"))...)
}

// runProxy waits for the server's first byte, so that the box hears why a jump failed.
func runProxy(proxy *exec.Cmd, box *net.UnixConn) error {
	proxy.Stdin = box
	proxy.Stdout = &greeter{box: box}
	var complaint strings.Builder
	proxy.Stderr = &complaint
	err := proxy.Run()
	if proxy.Stdout.(*greeter).accepted {
		return nil
	}
	return hint.Errorf("cannot reach the server by your ProxyJump or ProxyCommand: %s", cmp.Or(strings.TrimSpace(complaint.String()), fmt.Sprint(err))).
		Hint("the same ssh command must work outside the box without a prompt")
}

// greeter accepts the box's call at the first write.
type greeter struct {
	box      *net.UnixConn
	accepted bool
}

func (g *greeter) Write(data []byte) (int, error) {
	if !g.accepted {
		g.accepted = true
		if err := guest.Accept(g.box); err != nil {
			return 0, err
		}
	}
	return g.box.Write(data)
}
