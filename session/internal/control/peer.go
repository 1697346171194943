package control

import (
	"errors"
	"net"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A box never sees its own state folder, but it can be shown a folder that holds
// another. So each end checks that the other is outside: the same user, in the
// same PID namespace. Every box has a PID namespace of its own.

const ownNamespace = "/proc/self/ns/pid"

var errStranger = errors.New("only its user can control a box, and only from where it was started")

// checkPeer fails unless the process at the other end is outside any box of this process.
func checkPeer(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var peer *unix.Ucred
	closed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err := errors.Join(closed, err); err != nil {
		return err
	}
	if int(peer.Uid) != os.Geteuid() {
		return errStranger
	}
	// The kernel gives the PID 0 for a peer that is not in this namespace or one beneath it.
	if depth := namespaceDepth(strconv.Itoa(int(peer.Pid))); depth == 0 || depth != namespaceDepth("self") {
		return errStranger
	}
	return nil
}

// namespaceDepth counts the PID namespaces that a process is in, or returns 0. Anyone can
// read that, while /proc/PID/ns is closed to a caller with another group or user namespace.
func namespaceDepth(pid string) int {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, rest, _ := strings.Cut(string(status), "\nNSpid:")
	pids, _, _ := strings.Cut(rest, "\n")
	return len(strings.Fields(pids))
}

// checkProof reads a client's first message, which must carry a descriptor of this PID namespace.
// No process can open a PID namespace above its own, so no box has one. The peer's PID alone is
// not enough: a process of a box could connect and exit, and one outside could then get its number.
func checkProof(conn *net.UnixConn) error {
	m, err := receive(conn)
	if err != nil {
		return err
	}
	defer CloseAll(m.files)
	if len(m.files) != 1 || !isOwnNamespace(m.files[0].Stat()) {
		return errStranger
	}
	return nil
}

func sendProof(conn *net.UnixConn) error {
	namespace, err := os.Open(ownNamespace)
	if err != nil {
		return err
	}
	defer namespace.Close()
	return send(conn, message{files: []*os.File{namespace}})
}

func isOwnNamespace(namespace os.FileInfo, unreadable error) bool {
	own, err := os.Stat(ownNamespace)
	return unreadable == nil && err == nil && os.SameFile(own, namespace)
}
