//go:build linux

// Package rig runs black-box tests on a throwaway host: a mount namespace of
// the test's own, a network with only loopback, and a new user for each test.
package rig

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
)

const (
	// Base is where the throwaway host keeps its files. The real host has no
	// such folder, so it covers nothing. Users' homes are not under /tmp, which
	// a box treats specially.
	Base = "/testhost"
	// Binary is the nsbox under test. Its folder is on every World's PATH.
	Binary = Base + "/bin/nsbox"

	scratchVar  = "NSBOX_TEST_SCRATCH" // set once the tests are in their namespaces
	uidsVar     = "NSBOX_TEST_UIDS"    // the first uid of this run's users
	inMemoryVar = "NSBOX_TEST_TMPFS"   // `make test` keeps the throwaway host in memory
	binaryVar   = "NSBOX_TEST_BINARY"  // a built nsbox, which `make test` shares among the packages
)

// Main is the body of a package's TestMain. It builds nsbox and runs the
// tests again inside the throwaway host.
func Main(m *testing.M) {
	var err error
	if scratch := os.Getenv(scratchVar); scratch == "" {
		err = runIsolated()
	} else if err = furnish(scratch); err == nil {
		os.Exit(m.Run())
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(max(exit.ExitCode(), 1))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot set up the test host:", err)
		os.Exit(1)
	}
}

func runIsolated() error {
	scratch, err := os.MkdirTemp("", "nsbox-test-")
	if err != nil {
		return err
	}
	defer removeAll(scratch)
	if err := install(filepath.Join(scratch, "bin", "nsbox")); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	firstUID, claim, err := claimUIDs()
	if err != nil {
		return err
	}
	defer claim.Close()
	// Under nohup, every command of the tests would inherit an ignored signal. A caught one is reset.
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), scratchVar+"="+scratch, fmt.Sprint(uidsVar, "=", firstUID))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Getuid() != 0 {
		mapAs(cmd.SysProcAttr, 0)
	}
	return cmd.Run()
}

// claimUIDs reserves a range of uids, so that packages tested side by side
// can tell their processes apart. An abstract socket is the lock.
func claimUIDs() (first int, claim net.Listener, err error) {
	for first = 20_000; first < 60_000; first += 2_000 {
		if claim, err = net.Listen("unix", fmt.Sprint("@nsbox-test-uids-", first)); err == nil {
			break
		}
	}
	return first, claim, err
}

// mapAs starts a process in a user namespace where the caller has the given id.
func mapAs(attr *syscall.SysProcAttr, id int) {
	attr.Cloneflags |= syscall.CLONE_NEWUSER
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getgid(), Size: 1}}
}

func install(binary string) error {
	if err := os.MkdirAll(filepath.Dir(binary), 0o755); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", binary, "github.com/nsbox/nsbox/cmd/nsbox")
	if built := os.Getenv(binaryVar); built != "" {
		cmd = exec.Command("cp", built, binary)
	}
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %s\n%s", cmd, err.Error(), out)
	}
	return nil
}

// removeAll also removes read-only folders, such as Go's module cache.
func removeAll(dir string) {
	if os.RemoveAll(dir) != nil {
		_ = exec.Command("chmod", "-R", "u+rwx", dir).Run()
		_ = os.RemoveAll(dir)
	}
}
