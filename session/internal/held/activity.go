package held

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A thread is one of a box's. Init has the depth 0, and the commands that it starts have 1.
type thread struct {
	folder string // in /proc
	depth  int
}

// threadsOf returns a box's threads, or nil if they are too many or change meanwhile.
// Of init only the main thread counts, which starts every command. The others serve the network.
func threadsOf(initPID int) (all []thread) {
	initID := strconv.Itoa(initPID)
	for queue := []thread{{"/proc/" + initID, 0}}; len(queue) > 0; queue = queue[1:] {
		process := queue[0]
		tasks, err := os.ReadDir(process.folder + "/task")
		if err != nil || len(all)+len(tasks) > maxThreads {
			return nil
		}
		for _, task := range tasks {
			folder := process.folder + "/task/" + task.Name()
			children, err := os.ReadFile(folder + "/children")
			if err != nil {
				return nil
			}
			for child := range strings.FieldsSeq(string(children)) {
				queue = append(queue, thread{"/proc/" + child, process.depth + 1})
			}
			if process.depth > 0 || task.Name() == initID {
				all = append(all, thread{folder, process.depth})
			}
		}
	}
	return all
}

// activityOf returns a text that changes whenever a thread of a box has run: it has the kernel's counts of
// context switches. It is "" if a thread is running now, or if that cannot be told.
func activityOf(initPID int) string {
	var activity strings.Builder
	for _, t := range threadsOf(initPID) {
		status, _ := os.ReadFile(t.folder + "/status")
		_, state, _ := strings.Cut(string(status), "\nState:\t")
		_, switches, _ := strings.Cut(state, "\nvoluntary_ctxt_switches:")
		if switches == "" || !strings.Contains("STtZ", state[:1]) { // asleep, stopped, traced or dead
			return ""
		}
		fmt.Fprint(&activity, t.folder, switches)
	}
	return activity.String()
}

// RunsProgramYoungerThan reports whether a program that the box's command started less than age ago may still be running.
func RunsProgramYoungerThan(initPID int, age time.Duration) bool {
	const startField, tick = 19, 10 * time.Millisecond // of proc_pid_stat(5), counted after the name
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every kernel has that clock
	threads := threadsOf(initPID)
	for _, t := range threads {
		stat, _ := os.ReadFile(t.folder + "/stat")
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if t.depth > 1 && len(fields) > startField {
			if start, _ := strconv.ParseInt(fields[startField], 10, 64); time.Duration(now.Nano())-time.Duration(start)*tick < age {
				return true
			}
		}
	}
	return threads == nil
}
