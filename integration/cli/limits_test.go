//go:build linux

package cli

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// Limits that hold need a machine's cgroups, so their tests are in integration/hosts.

func TestCommandsDieFirstWhenMemoryRunsOut(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	own := w.Sh("cat /proc/self/oom_score_adj").OK().Stdout
	w.Box(`until [ "$(cat /proc/1/oom_score_adj)" = `+own[:len(own)-1]+` ]; do :; done; cat /proc/self/oom_score_adj`, "--timeout", "1m").Prints("1000")
	w.Nsbox("bwrap", "--ro-bind", "/", "/", "cat", "/proc/self/oom_score_adj").Prints(own[:len(own)-1])
}

func TestLimitsInDryRun(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(userConfig, "memory = '1G'\ncpus = 1.5\n")
	w.Nsbox("run", "--dry-run", "true").OK().Says("1073741824", "1.5", "268435456", "a quarter of memory").Omits("/tmp gets only")
	w.Nsbox("run", "--dry-run", "--tmp-size", "1G", "true").OK().Says("/tmp gets only 256M", "--memory 4G")
}

func TestLimitsWithBadValues(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Box("true", "--memory", "512").Exits(125).Says("at least 16M")
	for _, cores := range []string{"-1", "0.001", "1,5", "NaN", "1e3", "50%", "10001", ""} {
		w.Box("true", "--cpus="+cores).Exits(125).Says("such as 2 or 1.5")
	}
	w.Box("true", "--memory", "0", "--cpus", "0").OK()
}

func TestLimitThatCannotBeEnforced(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Sh("ls -A /sys/fs/cgroup").Prints("") // or the tests would change this machine's
	w.Box("echo started").Prints("started")
	for _, option := range []string{"--memory=1G", "--cpus=1"} {
		w.Box("echo started", option).Exits(125).Says("cannot limit the box's", "is not cgroup v2", "hint:").Omits("started")
	}
	w.Nsbox("doctor").OK().Says("--memory", "--cpus", "is not cgroup v2")
}
