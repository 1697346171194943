//go:build linux

package cgroup

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Process is a process of a box, as it was last seen.
type Process struct {
	PID    int // in the box
	Name   string
	Memory int64

	parent, group int
	dying         bool
}

// processes are by PID.
type processes map[int]Process

// readProcesses lists all but init, from a /proc of the box. It reads only stat,
// which never waits for a process's memory.
func readProcesses(proc string) processes {
	all := processes{}
	entries, _ := os.ReadDir(proc) // without a /proc, a victim has no name
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); pid > 1 {
			stat, _ := os.ReadFile(proc + "/" + entry.Name() + "/stat") // it may just have ended
			if p, ok := parseStat(string(stat)); ok {
				p.PID = pid
				all[pid] = p
			}
		}
	}
	return all
}

func parseStat(stat string) (p Process, ok bool) {
	// The process chooses its name, which may hold brackets and spaces.
	start, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	// The numbers of the fields are those of proc_pid_stat(5).
	const state, parent, group, flags, pages, pending = 3, 4, 5, 9, 24, 31
	if start < 0 || end < start || len(fields) <= pending-state {
		return p, false
	}
	field := func(number int) int {
		n, _ := strconv.Atoi(fields[number-state])
		return n
	}
	const exiting, signaled = 0x4, 0x400 // PF_EXITING and PF_SIGNALED
	return Process{
		Name:   stat[start+1 : end],
		Memory: int64(field(pages)) * int64(os.Getpagesize()),
		parent: field(parent),
		group:  field(group),
		dying:  field(flags)&(exiting|signaled) != 0 || field(pending)&(1<<(unix.SIGKILL-1)) != 0,
	}, true
}

// helpers returns the processes that should die before a command does. That is all
// but the commands themselves and what they only wrap: a sole child in the same
// process group. Many agents are started by such a wrapper.
func (all processes) helpers() (pids []int) {
	children := map[int]int{}
	for _, p := range all {
		children[p.parent]++
	}
	const maxWrappers = 4
	for pid, p := range all {
		for range maxWrappers {
			if parent, ok := all[p.parent]; ok && children[p.parent] == 1 && parent.group == p.group {
				p = parent
			}
		}
		if p.parent != 1 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// add notes what is new in now. A dying process has already lost memory, so it
// keeps its earlier size.
func (all processes) add(now processes) {
	for pid, p := range now {
		if p.dying {
			p.Memory = max(p.Memory, all[pid].Memory)
		}
		all[pid] = p
	}
}

// takeVictim removes and returns the largest process that is not alive in now. The
// kernel names its victim only in a log that users cannot read.
func (all processes) takeVictim(now processes) (victim Process) {
	for pid, p := range all {
		if current, ok := now[pid]; (!ok || current.dying) && (victim.PID == 0 || p.Memory > victim.Memory) {
			victim = p
		}
	}
	delete(all, victim.PID)
	return victim
}
