//go:build linux

// Probe prints what a sandboxed command can observe, a fact a line. Descriptor 3
// is the host's /proc, so it needs nothing of the sandbox's tree.
package main

import (
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hostProc = 3

// The parent-death signal is the main thread's.
func init() { runtime.LockOSThread() }

func main() {
	cwd, _ := unix.Getwd()
	hostname, _ := os.Hostname()
	session, _ := unix.Getsid(0)
	var deathSignal int32
	_ = unix.Prctl(unix.PR_GET_PDEATHSIG, uintptr(unsafe.Pointer(&deathSignal)), 0, 0, 0)
	fmt.Printf("args %q\nenv %q\ncwd %q\nhostname %q\n", os.Args, os.Environ(), cwd, hostname)
	fmt.Println("pid", small(os.Getpid()), "parent", small(os.Getppid()), "death signal", deathSignal)
	fmt.Println("leads session", session == os.Getpid(), "session", small(session))
	fmt.Println("ids", os.Getuid(), os.Getgid(), strings.Fields(proc("uid_map")+proc("gid_map")+proc("setgroups")))
	fmt.Print(strings.Join(regexp.MustCompile(`(?m)^(Umask|Groups|Cap|NoNewPrivs|Seccomp).*\n`).FindAllString(proc("status"), -1), ""))
	for _, ns := range []string{"cgroup", "ipc", "mnt", "net", "pid", "user", "uts"} {
		fmt.Println("namespace", link("ns/"+ns))
	}
	for fd := range 64 {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags == 0 {
			target, _, _ := strings.Cut(link("fd/"+strconv.Itoa(fd)), ":[")
			fmt.Println("descriptor", fd, target)
		}
	}
	_, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	fmt.Println("filtered calls", err, unix.Sysinfo(new(unix.Sysinfo_t)))
	lo, _ := net.InterfaceByName("lo")
	addresses, err := lo.Addrs()
	fmt.Println("loopback", lo.Flags, addresses, err)
	printMounts()
	_ = filepath.WalkDir("/", printFile)
}

// small keeps the PIDs that a new namespace makes predictable.
func small(pid int) int { return min(pid, 3) }

func proc(name string) string {
	fd, err := unix.Openat(hostProc, "self/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		panic(err)
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	content, _ := io.ReadAll(file)
	return string(content)
}

func link(name string) string {
	content := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(hostProc, "self/"+name, content)
	if err != nil {
		panic(err)
	}
	return string(content[:n])
}

func printMounts() {
	var lines []string
	table := proc("mountinfo")
	for line := range strings.Lines(table) {
		mount, filesystem, _ := strings.Cut(line, " - ")
		m, f := strings.Fields(mount), strings.Fields(filesystem)
		if regexp.MustCompile(`(?m)^\d+ ` + m[0] + ` \S+ \S+ ` + regexp.QuoteMeta(m[4]) + ` `).MatchString(table) {
			continue // another mount covers it
		}
		if strings.HasPrefix(m[4], "/sys/fs/cgroup/") {
			continue // the throwaway host covers the folder, which has mounts under cgroup v1
		}
		propagation := regexp.MustCompile(`:\d+`).ReplaceAllString(strings.Join(m[6:], " "), "")
		options := regexp.MustCompile(`dir=[^,]*|,mode=755`).ReplaceAllString(f[2], "")
		lines = append(lines, fmt.Sprintln("mount", m[4], m[5], propagation, f[0], f[1], options))
	}
	slices.Sort(lines)
	fmt.Print(strings.Join(lines, ""))
}

func printFile(path string, _ fs.DirEntry, walkErr error) error {
	var st unix.Stat_t
	if err := unix.Lstat(path, &st); err != nil || walkErr != nil {
		fmt.Println("file", path, err, walkErr)
		return nil
	}
	content, _ := os.Readlink(path)
	if st.Mode&unix.S_IFMT == unix.S_IFREG && st.Size < 100 {
		data, err := os.ReadFile(path)
		content = fmt.Sprintf("%q %v", data, err)
	}
	fmt.Printf("file %s %o %d:%d %s\n", path, st.Mode, st.Uid, st.Gid, content)

	// What changes by itself, or is large, is left out.
	var in unix.Statfs_t
	isHost := unix.Access(path+"/etc/passwd", unix.F_OK) == nil || path == "/usr"
	if st.Mode&unix.S_IFMT == unix.S_IFDIR && (isHost || unix.Statfs(path, &in) == nil && in.Type == unix.PROC_SUPER_MAGIC) {
		return filepath.SkipDir
	}
	return nil
}
