//go:build linux

// Package running tests ps, exec, allow and stop against boxes that keep running.
package running

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "greeting" {
		printGreeting(os.Args[2])
		return
	}
	rig.Main(m)
}

// printGreeting prints all that a control socket says to a client that says nothing.
func printGreeting(socket string) {
	err := os.Chdir(filepath.Dir(socket))
	var conn *net.UnixConn
	if err == nil {
		conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Base(socket)})
	}
	if err == nil {
		_ = conn.CloseWrite()
		_, err = io.Copy(os.Stdout, conn)
	}
	fmt.Println(err)
}

type status struct {
	ID, Project, Profile, State string
	PID                         int
	Ports                       []struct{ Host, Box int }
	Waiting                     []string
}

func ps(w *rig.World) (all []status) {
	w.T.Helper()
	rig.Check(w.T, json.Unmarshal([]byte(w.Nsbox("ps", "--json").OK().Quiet().Stdout), &all))
	return all
}

const registry = "~/.local/state/nsbox/boxes"
