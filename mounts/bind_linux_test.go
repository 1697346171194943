package mounts

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// git deletes .git/worktrees with its last record, and makes it again for the next.
func TestBindInAFolderThatWasMadeAgain(t *testing.T) {
	const dirVariable = "NSBOX_TEST_BIND_DIR"
	if dir := os.Getenv(dirVariable); dir != "" {
		root, err := NewRoot()
		check(t, err)
		check(t, root.Add(Bind(dir, "/work")))
		check(t, root.Add(Mount{Kind: KindDir, Target: "/work/records/old"}))
		check(t, os.RemoveAll(dir+"/records"))
		check(t, os.Mkdir(dir+"/records", 0o755))
		check(t, root.Add(Bind(dir+"/source", "/work/records/new")))
		return
	}
	// A root needs a process with a mount namespace of its own.
	dir := tree(t, map[string]string{"source": ""})
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
	cmd.Env = []string{dirVariable + "=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if _, err := os.Lstat(dir + "/records/new"); err != nil {
		t.Errorf("no mount point in the new folder: %v", err)
	}
}
