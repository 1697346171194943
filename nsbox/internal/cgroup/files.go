//go:build linux

package cgroup

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// top is where every host with cgroup v2 alone mounts it.
const top = "/sys/fs/cgroup"

// write writes to a file of the kernel's. Unlike os.WriteFile, it never creates one.
func write(path, value string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(value)
	return err
}

// words returns the words of a file, or none if it cannot be read.
func words(path string) []string {
	data, _ := os.ReadFile(path)
	return strings.Fields(string(data))
}

// counter returns the number that follows name, or zero.
func counter(words []string, name string) (n int64) {
	if i := slices.Index(words, name); i >= 0 && i+1 < len(words) {
		n, _ = strconv.ParseInt(words[i+1], 10, 64)
	}
	return n
}

// cgroupOf returns the folder of a process's cgroup, or "" if that is outside
// the caller's cgroup namespace.
func cgroupOf(process string) string {
	data, _ := os.ReadFile("/proc/" + process + "/cgroup")
	for line := range strings.Lines(string(data)) {
		if path, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "0::"); ok && !strings.HasPrefix(path+"/", "/../") {
			return strings.TrimSuffix(top+path, "/")
		}
	}
	return ""
}

func hasSwap() bool {
	data, _ := os.ReadFile("/proc/swaps") // a kernel without swap has none
	return strings.Count(string(data), "\n") > 1
}
