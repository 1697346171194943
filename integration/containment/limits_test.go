//go:build linux

package containment

import (
	"strings"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/nsbox"
)

func TestTimeoutOption(t *testing.T) {
	t.Parallel()
	w := newUser(t)
	// A slow machine may reach the limit before the script has set its trap. Then it gets a longer one.
	timedOut := func(script string) rig.Result {
		for limit := 500 * time.Millisecond; ; limit *= 3 {
			result := w.inside(script, "--timeout", limit.String()).Exits(124)
			if strings.HasPrefix(result.Stdout, "trap set") || limit > time.Minute {
				return result
			}
		}
	}
	timedOut("rm -f up; trap 'echo warned' TERM; "+daemon+"echo trap set; while :; do sleep 1000 || true; done").Says("warned", "time limit")
	if w.running() {
		t.Fatal("a daemon outlived the limit")
	}
	timedOut("(trap 'sleep 0.2; echo tidied; exit' TERM; sleep 1000 & echo trap set; wait) & wait").Says("tidied")
	w.inside("sleep 0.1", "--timeout", "1h").OK()
}

func TestPidsOption(t *testing.T) {
	rig.Need(t, "dash")
	w := newUser(t)
	script := "dash -c '" + strings.Repeat("sleep 1000 & ", 20) + "'"
	w.inside(script).OK()
	if !rig.KernelAtLeast(5, 14) {
		w.inside(script, "--pids", "10").Exits(125).Says("5.14")
		return
	}
	w.inside(script, "--pids", "10").Fails("fork")
	w.inside("unshare -Ur "+script, "--pids", "10").Fails("fork")
	newRoot(t).inside("true", "--pids", "10").Exits(125).Says("root", "hint:")
}

func TestTmpSizeOption(t *testing.T) {
	w := newUser(t)
	for _, dir := range []string{"/tmp", "/dev/shm"} {
		script := "head -c 2M /dev/zero >" + dir + "/x"
		w.inside(script).OK()
		w.inside(script, "--tmp-size", "1M").Fails("No space left")
	}
}

func TestStrictExecOption(t *testing.T) {
	w := newUser(t)
	if !nsbox.Supported().StrictExec {
		w.inside("true", "--strict-exec").Exits(125).Says("Landlock")
		return
	}
	w.outside("mkdir ~/data; cp /usr/bin/true ~/data/tool").OK()
	listed := []string{"--ro", "~/data", "--bin", "unshare", "--bin", w.selfOnPath()}
	strict := append([]string{"--strict-exec"}, listed...)
	const loader = `$(grep -om1 '/.*/ld-[^/]*$' /proc/self/maps) `
	for script, refusal := range map[string]struct {
		status int
		words  string
	}{
		"~/data/tool":                                  {126, "Permission denied"},
		"cp ~/data/tool .; ./tool":                     {126, "Permission denied"},
		"cp ~/data/tool ~; " + loader + "~/tool":       {127, "failed to map"},
		"cp ~/data/tool /tmp; " + loader + "/tmp/tool": {127, "failed to map"},
		"probe memfd":                                  {1, "not implemented"},
		"unshare -Urm true":                            {1, "No space left"},
	} {
		w.inside(script, append([]string{"--nested"}, listed...)...).OK()
		w.inside(script, strict...).Exits(refusal.status).Says(refusal.words)
	}
	w.inside("mkdir a b; touch a/x; ln a/x b/x", strict...).OK()
	w.inside(loader+"~/data/tool", strict...).OK() // a known limit
}
