//go:build linux

package library

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/nsbox"
)

func TestTimeout(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		var box *nsbox.Box
		var first, second error
		// A slow machine may reach the limit before both traps are set. Then it gets a longer one.
		for spec.Timeout = 500 * time.Millisecond; spec.Timeout < time.Minute; spec.Timeout *= 3 {
			var politeSays, deafSays strings.Builder
			box = start(t, spec)
			polite := box.Command(t.Context(), "bash", "-c", `trap 'exit 9' TERM; echo set; kill -STOP $$; sleep 1000`)
			deaf := box.Command(t.Context(), "bash", "-c", `trap '' TERM; echo set; sleep 1000`)
			polite.Stdout, deaf.Stdout, deaf.Stdin = &politeSays, &deafSays, silent()
			ended := make(chan error)
			go func() { ended <- deaf.Run() }()
			first, second = polite.Run(), <-ended
			if politeSays.Len() > 0 && deafSays.Len() > 0 {
				break
			}
		}
		is(t, first, nsbox.ErrTimeout)
		is(t, second, nsbox.ErrTimeout)
		if exitOf(t, first).ExitCode() != 9 || exitOf(t, second).Signal() != syscall.SIGKILL {
			t.Fatalf("got %v and %v", first, second)
		}
		is(t, box.Command(t.Context(), "true").Run(), nsbox.ErrTimeout)

		spec.Timeout = time.Hour
		prints(t, sh(t, spec, "echo in time"), "in time")
	})
}

func TestPids(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, spec nsbox.Spec) {
		limited := spec
		limited.Pids = 10
		if os.Getuid() == 0 {
			if err := sh(t, limited, "true").Run(); err == nil || !strings.Contains(err.Error(), "root") || nsbox.Supported().Pids {
				t.Fatalf("root's limit was not refused: %v", err)
			}
			return
		}
		if !nsbox.Supported().Pids {
			t.Skip("this kernel cannot limit processes")
		}
		// Unlike bash, dash gives up at the first refused fork.
		spawn := func(spec nsbox.Spec, n int) *nsbox.Cmd {
			return nsbox.Command(t.Context(), spec, "dash", "-c", strings.Repeat("sleep 1000 & ", n))
		}
		rig.Need(t, "dash")
		crowd := start(t, spec) // the user's other processes do not count
		rig.Check(t, crowd.Command(t.Context(), "dash", "-c", strings.Repeat("sleep 1000 & ", 20)).Run())
		prints(t, spawn(limited, 6), "")
		fails(t, spawn(limited, 10), "fork")
		fails(t, sh(t, limited, "ulimit -u 1000"), "not permitted")
	})
}

func TestTmpSize(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		limited := spec
		limited.TmpSize = 1 << 20
		for _, dir := range []string{"/tmp", "/dev/shm"} {
			fill := func(size string) string { return fmt.Sprintf("head -c %s /dev/zero >%s/x", size, dir) }
			prints(t, sh(t, spec, fill("2M")), "")
			prints(t, sh(t, limited, fill("900K")), "")
			fails(t, sh(t, limited, fill("2M")), "No space left")
		}
		if spec.Mounts[len(spec.Mounts)-2].Size != 0 {
			t.Fatal("starting a box changed its Spec")
		}
	})
}

func TestStrictExec(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, spec nsbox.Spec) {
		if !nsbox.Supported().StrictExec {
			t.Skip("this kernel has no Landlock")
		}
		strict := spec
		strict.StrictExec = true
		const loader = `loader=$(grep -om1 '/.*/ld-[^/]*$' /proc/self/maps); `
		for _, dir := range []string{".", "/tmp", "/dev/shm"} {
			for _, through := range []string{"", "$loader"} {
				script := loader + fmt.Sprintf("cp /usr/bin/echo %s; %s %[1]s/echo ran", dir, through)
				prints(t, sh(t, spec, script), "ran")
				fails(t, sh(t, strict, script), dir+"/echo: ")
			}
		}
		prints(t, sh(t, strict, "mkdir -p a b; touch a/x; ln a/x b/x; /usr/bin/echo ran"), "ran")

		ld, err := sh(t, spec, loader+"printf %s $loader").Output()
		rig.Check(t, err)
		strict.Executable = []string{"/bin/bash", "/usr/bin/echo", string(ld), "/missing"}
		prints(t, sh(t, strict, "/usr/bin/echo ran"), "ran")
		fails(t, sh(t, strict, "/usr/bin/printf ran"), "Permission denied")
		// A known limit: Landlock does not see a file that the loader maps.
		prints(t, sh(t, strict, string(ld)+" /usr/bin/printf ran"), "ran")
	})
}

func TestHide(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, spec nsbox.Spec) {
		for _, path := range []string{"app/.env", "app/deep/.env", "app/conf/keys/a", "app/open"} {
			write(t, path, "content")
		}
		spec.Dir += "/app"
		hiding := spec
		hiding.Hide = []string{".env", "conf/keys", "absent"}
		for script, refusal := range map[string]string{
			"unshare -Um --propagation=unchanged true": "No space left",
			"cat .env":                         "Permission denied",
			"cat deep/.env":                    "Permission denied",
			"ls conf/keys":                     "Permission denied",
			"chmod 644 .env":                   "Read-only",
			"ln .env x; rm x":                  "cross-device",
			"mv .env x; mv x .env":             "busy",
			"mv conf x; mv x conf":             "busy",
			"cd ..; mv app x; mv x app":        "busy",
			"mv deep ../deep; mv ../deep deep": "Permission denied",
		} {
			rig.Check(t, sh(t, spec, script).Run())
			fails(t, sh(t, hiding, script), refusal)
			rig.Check(t, os.RemoveAll("deep")) // what a refused move left
		}
		prints(t, sh(t, hiding, "cat open; echo; ls -A"), "content\n.env\nconf\ndeep\nopen")
	})
}
