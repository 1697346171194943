//go:build linux

package cli

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// withOwnAgent returns a user whose config defines an agent with each kind of home entry.
func withOwnAgent(t *testing.T) *rig.World {
	w := rig.New(t)
	w.Write("~/tools/bot", "#!/bin/bash"+standIn)
	w.Write(userConfig, `
[profiles.bot]
find = ["~/tools/bot"]
aliases = ["boxed-bot"]
skip-prompts = ["--yes-always"]
subcommands = ["auth"]
keys = ["BOT_KEY"]
env-file = ".env.bot"
hostname = "bots"
home.share = [".bot/share"]
home.read = [".bot/read"]
home.seed = [".bot/seed"]
home.fresh = [".bot/fresh"]
home.login = [".bot/login"]
`)
	for _, name := range []string{"share/file", "read/file", "seed", "fresh", "login"} {
		age(w, w.Write("~/.bot/"+name, `{"by":"host"}`+"\n"), time.Hour)
	}
	return w
}

func age(w *rig.World, path string, by time.Duration) {
	rig.Check(w.T, os.Chtimes(w.Path(path), time.Time{}, time.Now().Add(-by)))
}

func TestOwnAgent(t *testing.T) {
	w := withOwnAgent(t)
	w.Nsbox("bot", "hi").Prints("--yes-always|hi").Quiet()
	w.Nsbox("bot", "auth").Prints("auth")
	w.Write(".env.bot", "BOT_KEY=k\n")
	do(w, "bot", "echo $BOT_KEY; uname -n").Prints("k\nbots")
	w.Sh("ln -s " + rig.Binary + " ~/boxed-bot; ~/boxed-bot --help").Prints("--yes-always|--help")
	w.Nsbox("--help").OK().Says("bot, claude")
	refused(t, w.Nsbox("bott"), 125, "the nearest is bot")
	w.Sh("rm ~/tools/bot").OK()
	refused(t, w.Nsbox("bot"), 127, "bot is not installed", "[profiles.bot]")
}

func TestKindsOfHomeEntry(t *testing.T) {
	const host, box = `{"by":"host"}`, `{"by":"box"}`
	for _, c := range []struct{ path, onHost, nextStart string }{
		{"share/file", box, box},
		{"read/file", host, host},
		{"seed", host, box},
		{"fresh", host, host},
		{"login", box, box},
	} {
		t.Run(c.path, func(t *testing.T) {
			w, path := withOwnAgent(t), "~/.bot/"+c.path
			do(w, "bot", fmt.Sprintf("cat %s; echo '%s' >%[1]s || true; touch -d '-1 minute' %[1]s || true", path, box)).Prints(host)
			holds(w, path, c.onHost)
			do(w, "bot", "cat "+path).Prints(c.nextStart)
			w.Write(path, `{"by":"host, later"}`)
			do(w, "bot", "cat "+path).Prints(`{"by":"host, later"}`)
		})
	}
}

func TestHomeIsPrivateToProjectAndProfile(t *testing.T) {
	w := withOwnAgent(t)
	do(w, "bot", "touch ~/kept").OK()
	do(w, "bot", present("~/kept")).Prints(w.Home + "/kept")
	w.Box(present("~/kept"), "--profile", "bot").Prints(w.Home + "/kept")
	w.Box(present("~/kept")).Prints("")
	w.Dir = w.Mkdir("~/other/app")
	do(w, "bot", present("~/kept")).Prints("")
	lacks(w, "~/kept")
}

func TestFiftyStartsAtOnce(t *testing.T) {
	w := withOwnAgent(t)
	w.Sh("git init -q").OK()
	var starts sync.WaitGroup
	for i := range 50 {
		cmd := w.Command(rig.Binary, "bot", "--do", fmt.Sprint("cat ~/.bot/{read/file,seed,fresh,login}; touch ~/.bot/share/", i))
		starts.Go(func() {
			var stderr strings.Builder // a busy machine shows the snapshot's progress there
			cmd.Stderr = &stderr
			if out, err := cmd.Output(); err != nil || string(out) != strings.Repeat(`{"by":"host"}`+"\n", 4) {
				t.Errorf("start %d: %v\n%s%s", i, err, out, &stderr)
			}
		})
	}
	starts.Wait()
	w.Sh("ls ~/.bot/share | wc -l").Prints("51")
}

func TestLinksLeftInTheHome(t *testing.T) {
	for _, name := range []string{".bot", ".bot/share", ".bot/read", ".bot/seed", ".bot/fresh", ".bot/login", "work", "tools"} {
		for _, target := range []string{"victim", "victim/file", "victim/absent"} {
			w := withOwnAgent(t)
			w.Write(w.Root+"/victim/file", `{"private":1}`)
			do(w, "bot", "true").OK()
			// A box can do this wherever its own start had nothing to mount.
			w.Sh(fmt.Sprintf("cd %s/homes/bot/*/home; rm -rf %s; ln -s %s/%s %[2]s", stateDir, name, w.Root, target)).OK()
			const survey = "cd ~/..; find victim home/.bot -printf '%p %T@ %m\n' | sort"
			before := w.Sh(survey).OK().Stdout
			do(w, "bot", "cat ~/.bot/{share/file,read/file,seed,fresh,login} | uniq; "+present(w.Root+"/victim")).Prints(`{"by":"host"}`)
			w.Sh(survey).Prints(strings.TrimSpace(before))
		}
	}
}
