//go:build linux

package bwrap

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// A case is a command line, split at spaces. These words stand for more:
//
//	''         the empty word
//	PROBE      mounts the probe, and runs it
//	SYSTEM     mounts /usr and its links
//	<PATH      a descriptor that reads PATH
//	<<A,B      a descriptor that reads the words A and B, each ended by NUL
//	>          a descriptor whose output is compared
//	^          the descriptor before it, again
const system = "--ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64"

// furnish gives the project the files that cases name, and nothing else.
func furnish(w *rig.World) {
	_ = filepath.WalkDir(w.Project, func(path string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() {
			rig.Check(w.T, os.Chmod(path, 0o755))
		}
		return nil
	})
	rig.Check(w.T, os.RemoveAll(w.Project))
	for path, content := range map[string]string{
		"file": "one\n", "empty": "", "dir/file": "two\n", "dir/sub/deep": "three\n", "top/file": "four\n", "a,b:c/odd": "five\n",
		"bin/plain": "echo no interpreter: $0 $1\n", "bin/true": "not executable\n", "bin/lost": "#!/missing\n",
		"no-getpriority": filter(w.T, unix.SYS_GETPRIORITY), "no-sysinfo": filter(w.T, unix.SYS_SYSINFO),
		"no-execve": filter(w.T, unix.SYS_EXECVE), "bad-filter": "12345678",
		"no-setup": filter(w.T, unix.SYS_CLONE, unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_PRCTL, unix.SYS_CHDIR),
	} {
		w.Write(path, content)
	}
	rig.Check(w.T, os.Chmod(w.Path("bin/plain"), 0o755))
	w.Mkdir("upper")
	w.Mkdir("work")
	for path, target := range map[string]string{"dir/link": "file", "dir/down": "sub", "dir/dangling": "missing", "dir/out": "/a", "link": "dir"} {
		w.Symlink(target, path)
	}
}

// filter returns a seccomp program under which the calls fail with EDOM.
func filter(t testing.TB, calls ...uint32) string {
	program := []bpf.Instruction{bpf.LoadAbsolute{Size: 4}}
	for _, call := range calls {
		program = append(program, bpf.JumpIf{Val: call, SkipFalse: 1}, bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EDOM)})
	}
	raw, err := bpf.Assemble(append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}))
	rig.Check(t, err)
	data, err := binary.Append(nil, binary.NativeEndian, raw)
	rig.Check(t, err)
	return string(data)
}

// observation is all that two programs must agree on.
type observation struct {
	status int
	facts  []string
}

// observe runs a case in a fresh project.
func observe(w *rig.World, program, line string) observation {
	furnish(w)
	cmd := w.Command(program)
	cmd.Args = []string{"bwrap"}
	open := func(path string, flags int) string {
		file, err := os.OpenFile(path, flags, 0o600)
		rig.Check(w.T, err)
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
		return strconv.Itoa(2 + len(cmd.ExtraFiles))
	}
	open("/proc", os.O_RDONLY)
	var outputs []string
	line = strings.NewReplacer("PROBE", "--ro-bind "+probe+" /probe /probe", "SYSTEM", system).Replace(line)
	for i, word := range strings.Fields(line) {
		scratch := filepath.Join(w.Root, "descriptor"+strconv.Itoa(i))
		switch {
		case word == "''":
			word = ""
		case word == "^":
			word = strconv.Itoa(2 + len(cmd.ExtraFiles))
		case word == ">":
			outputs, word = append(outputs, scratch), open(scratch, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
		case strings.HasPrefix(word, "<<"):
			word = open(w.Write(scratch, strings.ReplaceAll(word[2:]+",", ",", "\x00")), os.O_RDONLY)
		case strings.HasPrefix(word, "<"):
			word = open(w.Path(word[1:]), os.O_RDONLY)
		}
		cmd.Args = append(cmd.Args, word)
	}
	result := w.Run(cmd)
	_ = unix.Kill(-cmd.Process.Pid, unix.SIGKILL) // after some errors, bubblewrap leaves a child that waits for ever
	for _, file := range cmd.ExtraFiles {
		file.Close()
	}

	text := anonymous(result.Stdout) + messages(result.Stderr) + hostFiles(w)
	for _, path := range outputs {
		text += "output " + regexp.MustCompile(`(pid|namespace)": \d+`).ReplaceAllString(w.Read(path), "$1: N")
	}
	return observation{result.Status, strings.Split(text, "\n")}
}

// anonymous drops the numbers of new namespaces, and the body of the help.
func anonymous(stdout string) string {
	return regexp.MustCompile(`\w+:\[\d+\]`).ReplaceAllStringFunc(withoutHelp(stdout), func(namespace string) string {
		kind, _, _ := strings.Cut(namespace, ":")
		host, _ := os.Readlink("/proc/self/ns/" + kind)
		return fmt.Sprint(kind, " is new: ", namespace != host)
	})
}

func withoutHelp(text string) string {
	return regexp.MustCompile(`(?s)(usage: [^\n]*\n).*`).ReplaceAllString(text, "$1")
}

// unkept matches the parts of messages that docs/bwrap.md lists as different.
var unkept = regexp.MustCompile(`(overlay mount on) .*(: [^:\n]*)|(reported EINVAL\.).*`)

func messages(stderr string) string {
	return "stderr " + unkept.ReplaceAllString(withoutHelp(stderr), "$1$2$3") + "\n"
}

// hostFiles shows what a run left in the project.
func hostFiles(w *rig.World) (list string) {
	_ = filepath.WalkDir(w.Project, func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && !strings.Contains(path, "/work/work/") {
			list += fmt.Sprintln("host", path, info.Mode(), info.Mode().IsRegular() && info.Size() > 0)
		}
		return nil
	})
	return list
}

// compare fails the test unless both programs agree, and returns the exit status.
func compare(t *testing.T, w *rig.World, line string) int {
	t.Helper()
	want, got := observe(w, oracle, line), observe(w, ours, line)
	if want.status != got.status || !slices.Equal(want.facts, got.facts) {
		only := func(a, b observation) string {
			return strings.Join(slices.DeleteFunc(slices.Clone(a.facts), func(fact string) bool { return slices.Contains(b.facts, fact) }), "\n")
		}
		t.Errorf("%s\nbubblewrap: status %d\n%s\nnsbox: status %d\n%s", line, want.status, only(want, got), got.status, only(got, want))
	}
	return want.status
}
