//go:build linux

package containment

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/nsbox"
)

func TestNestedNamespaceCannotUncover(t *testing.T) {
	w := newUser(t)
	w.Write("hidden/key", secret)
	w.Mkdir("frozen")
	// The control makes the same mounts in the namespace that then undoes them.
	const same = "mount -t tmpfs none hidden; mount --bind -o ro frozen frozen; "
	for _, attempt := range []string{
		"umount hidden; cat hidden/key",
		"umount --lazy hidden; cat hidden/key",
		"mount --no-mtab --move hidden ~/spare; cat hidden/key",
		"mount --bind . ~/spare; cat ~/spare/hidden/key",
		"mount -t overlay -o lowerdir=$PWD:/usr/share none ~/spare; cat ~/spare/hidden/key",
		"mount -o remount,bind,rw frozen; touch frozen/x",
		"umount frozen; touch frozen/x",
		"mount --bind . ~/spare; touch ~/spare/frozen/x",
	} {
		if strings.Contains(attempt, "overlay") && !rig.KernelAtLeast(5, 11) {
			continue // no user namespace can mount one
		}
		nested := func(prefix string) string {
			return "mkdir -p ~/spare; unshare -Urm bash -ec '" + prefix + attempt + "'"
		}
		w.inside(nested("echo nested; "), "--nested", "--hide", "hidden", "--ro", "frozen").Fails("nested", "mount: ").Omits(secret)
		if w.Exists("frozen/x") {
			t.Fatalf("%s wrote a file", attempt)
		}
		w.outside(nested(same) + "; rm -f frozen/x").OK()
	}
	for _, dir := range []string{"/", "/usr"} {
		w.inside("unshare -Urm mount -o remount,bind,rw "+dir, "--nested").Fails("permission denied")
	}
}

// elsewhere runs script in the project, from a mount namespace that has none of
// the box's mounts. There the kernel lets a mount point be renamed.
func elsewhere(script string) string {
	return `bwrap --unshare-user --unshare-pid --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 ` +
		`--proc /proc bash -ec 'cd -P /proc/self/fd/5 2>&-; ` + script + `' 5<.`
}

func TestMovedPathsAreNamed(t *testing.T) {
	rig.Need(t, "bwrap")
	for name, move := range map[string]string{
		"a hidden file":      "mv .env x",
		"into a folder":      "mkdir new; mv .env new/x; echo decoy >.env",
		"a pinned folder":    "mv conf x",
		"a read-only folder": "mv frozen x; mkdir frozen; echo planted >frozen/file",
		"out of a moved one": "mv loose x; mv x/.env x/y",
	} {
		t.Run(name, func(t *testing.T) {
			w := newUser(t)
			for _, path := range []string{".env", "loose/.env", "conf/key"} {
				w.Write(path, secret)
			}
			w.Write("frozen/file", "mine")
			options := []string{"--hide", ".env", "--hide", "conf/key", "--ro", "frozen"}
			const search = "chmod -R u+rx . 2>&- || true; grep -r content . || true"
			w.outside(search).Says(secret)
			attempt := elsewhere(move + "; echo moved; " + search)
			w.inside(attempt, options...).Fails("namespace").Omits("moved")
			w.inside(search+"; cat frozen/file", options...).OK().Says("mine").Omits(secret)
			w.inside(attempt, append(options, "--nested")...).Says("moved\n", "the protected", "mv -T").Omits(secret)
		})
	}
}

func TestSwappedGitFoldersDoNotRun(t *testing.T) {
	rig.Need(t, "bwrap", "git")
	const hook = `printf "#!/bin/sh\ntouch ~/ran" >hook; chmod +x hook; mv hook .git/hooks/pre-commit`
	for _, c := range []struct {
		mode, swap string
		nested     bool
	}{
		{"guard", "mv .git/hooks .git/old || true; mkdir -p .git/hooks", true},
		{"guard", "mv .git old; cp -r old .git", false},
		{"ro", "mv .git old; cp -r old .git", false},
		{"rw", "true", true},
	} {
		w := newUser(t)
		w.outside("git init -q").OK()
		if attempt := elsewhere(c.swap + "; " + hook); !c.nested { // with --nested, the exit can only name this swap
			w.inside(attempt, "--git", c.mode).Fails("namespace")
		} else {
			w.inside(attempt, "--nested", "--git", c.mode).OK()
		}
		w.outside("git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m x").OK()
		if ran := w.Exists("~/ran"); ran != (c.mode == "rw") {
			t.Errorf("%+v: the hook ran: %v", c, ran)
		}
	}
}

// A known limit of --nested.
func TestNestedSandboxCanReplaceAProtectedFile(t *testing.T) {
	rig.Need(t, "bwrap")
	w := newUser(t)
	w.Write("frozen", "mine")
	const replace = "echo planted >new; mv new frozen"
	w.inside(replace, "--ro", "frozen").Fails("busy")
	w.inside(elsewhere(replace), "--ro", "frozen").Fails("namespace")
	if nsbox.Supported().StrictExec {
		w.inside(elsewhere(replace), "--ro", "frozen", "--nested", "--strict-exec", "--bin", "bwrap").Fails("namespace")
	}
	w.outside("cat frozen").Prints("mine")
	w.inside(elsewhere(replace), "--ro", "frozen", "--nested").OK().Says("can move .git")
	w.outside("cat frozen").Prints("planted")
}

func TestDailyToolsWork(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"bwrap":  "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev echo works",
		"nsbox":  "nsbox run -- sh -ec 'mkdir a b; touch a/x; ln a/x b/x; echo works'",
		"strace": "strace -f -o trace sh -c 'exec true'; grep -q execve trace; echo works",
		"gdb":    "gdb -nx -batch -ex 'catch syscall exit_group' -ex run -ex 'info registers' true | grep -q '^[re]*sp'; echo works",
		"node":   `node -e 'fs.promises.writeFile("x", "works").then(() => child_process.execSync("cat x", {stdio: "inherit"}))'`,
		"chromium": `echo '<script>document.write("wor" + "ks")</script>' >a.html
			chromium --headless --disable-gpu --disable-background-networking --dump-dom file://$PWD/a.html | grep -o works`,
		"go": `echo 'package main; func main() { println("works") }' >main.go; go run main.go 2>&1`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newUser(t)
			switch name {
			case "nsbox":
			case "chromium": // it refuses to start without its own sandbox
				rig.OnlyFull(t)
				rig.Need(t, name)
			case "go": // it compiles Go's runtime
				rig.OnlyFull(t)
				w.AddGo()
			default:
				rig.Need(t, name)
			}
			w.inside(script, "--net", "none", fmt.Sprint("--nested=", name == "bwrap" || name == "nsbox")).Prints("works")
		})
	}
}
