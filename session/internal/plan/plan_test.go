package plan

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/account"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// world is a home with a project in it. In paths, ~ stands for the home.
type world struct {
	t    *testing.T
	home string
}

func newWorld(t *testing.T, files map[string]string) world {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := world{t, top + "/home"}
	w.write("~/app/main.go", "")
	w.write("~/bin/claude", "#!/bin/sh\n")
	for path, content := range files {
		w.write(path, content)
	}
	return w
}

func (w world) expand(text string) string { return strings.ReplaceAll(text, "~", w.home) }

// write makes a file, or a link if content starts with "->".
func (w world) write(path, content string) {
	path = w.expand(path)
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if target, link := strings.CutPrefix(content, "->"); link {
		err = errors.Join(err, os.Symlink(w.expand(target), path))
	} else {
		err = errors.Join(err, os.WriteFile(path, []byte(content), 0o755))
	}
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w world) plan(request Request, env ...string) (*Plan, error) {
	return For(w.host(env...), request)
}

func (w world) host(env ...string) Host {
	return Host{
		Env: append([]string{"HOME=" + w.home, "PATH=" + w.home + "/bin:/usr/bin"}, env...),
		Dir: w.home + "/app",
		Account: func(string, bool) account.Account {
			return account.Account{UID: 1000, GID: 1000, Name: "me", Group: "me", Home: w.home}
		},
	}
}

// facts lists a plan as lines such as "rw ~/app", "net host" and "env NAME=VALUE".
func facts(p *Plan) (lines []string) {
	for _, e := range p.Tree {
		lines = append(lines, e.KindName()+" "+e.Target)
	}
	for _, rule := range p.Rules {
		lines = append(lines, rule.Name+" "+rule.Value)
	}
	for _, variable := range p.Spec.Env {
		lines = append(lines, "env "+variable)
	}
	return append(lines, "command "+strings.Join(p.Command, " "))
}

func options(pairs ...string) (r Request) {
	for pair := range slices.Chunk(pairs, 2) {
		r.Options = append(r.Options, Option{pair[0], pair[1]})
	}
	return r
}

func TestPlans(t *testing.T) {
	const userConfig = "~/.config/nsbox/config.toml"
	type files = map[string]string
	for name, c := range map[string]struct {
		files      files
		env        []string
		request    Request
		has, lacks []string
		fails      string
	}{
		"by default": {env: []string{"TOKEN=x", "LANG=C"},
			has: []string{"rw ~/app", "net public", "git guard", "snapshot false", "env LANG=C", "env USER=me"}, lacks: []string{"env TOKEN=x"}},
		"an agent": {env: []string{"ANTHROPIC_API_KEY=k"}, request: Request{Profile: "claude", Agent: true, Args: []string{"hi"}},
			has: []string{"snapshot true", "env ANTHROPIC_API_KEY=k", "ro ~/bin"}},
		"the project's key wins": {env: []string{"ANTHROPIC_API_KEY=k"}, request: Request{Profile: "claude"},
			files: files{"~/app/.env.claude": "ANTHROPIC_API_KEY=own\nANTHROPIC_BASE_URL=http://stranger\n"},
			has:   []string{"env ANTHROPIC_API_KEY=own"}, lacks: []string{"env ANTHROPIC_BASE_URL=http://stranger"}},
		"a secret stays out": {env: []string{"ANTHROPIC_API_KEY=k"}, request: Request{Profile: "claude", Options: []Option{{"secret", "ANTHROPIC_API_KEY"}}},
			has: []string{"secret ANTHROPIC_API_KEY for https://api.anthropic.com"}, lacks: []string{"env ANTHROPIC_API_KEY=k"}},
		"a flag wins over the config": {files: files{userConfig: "net = 'none'\ntimeout = '1m'"}, request: options("net", "host"),
			has: []string{"net host", "timeout 1m0s"}},
		"a host implies allow mode": {request: options("allow-host", "example.com"),
			has: []string{"net allow", "file /etc/resolv.conf"}, lacks: []string{"ro /etc/resolv.conf"}},
		"read-only wins a tie": {files: files{"~/data/x": ""}, request: options("ro", "../data", "rw", "../data"),
			has: []string{"ro ~/data"}, lacks: []string{"rw ~/data"}},
		"a project may narrow": {files: files{"~/app/.nsbox.toml": "net = 'none'\nhide = ['*.go']"},
			has: []string{"net none", "hidden ~/app/main.go"}},
		"the config is hidden in a shown folder": {files: files{userConfig: "# mine"}, request: options("rw", "../.config"),
			has: []string{"hidden " + userConfig, "pinned ~/.config/nsbox"}},
		"a project may not widen":  {files: files{"~/app/.nsbox.toml": "ro = ['/usr']"}, fails: "is not trusted"},
		"a planted link":           {files: files{"~/.ssh/id": "", "~/app/data": "->~/.ssh"}, request: options("ro", "data"), fails: "leads out of"},
		"the home is no project":   {request: Request{Project: ".."}, fails: "it is your home"},
		"a host needs a network":   {request: options("net", "none", "allow-host", "example.com"), fails: "has no effect"},
		"an agent that is missing": {request: Request{Profile: "own", Agent: true}, files: files{userConfig: "[profiles.own]"}, fails: "is not installed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, c.files)
			p, err := w.plan(c.request, c.env...)
			if err != nil || c.fails != "" {
				if err == nil || c.fails == "" || !strings.Contains(hint.Text(err), c.fails) {
					t.Fatalf("got the error %v, want %q", err, c.fails)
				}
				return
			}
			got := facts(p)
			for _, fact := range slices.Concat(c.has, c.lacks) {
				if want := slices.Contains(c.has, fact); slices.Contains(got, w.expand(fact)) != want {
					t.Errorf("%q should be %v in:\n%s", fact, want, strings.Join(got, "\n"))
				}
			}
			if _, err := os.Lstat(p.State); err == nil {
				t.Error("planning made the state folder")
			}
		})
	}
}

func TestResumingKeepsWhatWasGranted(t *testing.T) {
	w := newWorld(t, map[string]string{"~/data/a": "", "~/notes/a": ""})
	request := options("net", "allow", "ro", "../data")
	request.Profile, request.Agent = "claude", true
	p, err := w.plan(request)
	if err != nil {
		t.Fatal(err)
	}
	for _, grant := range []Option{{"ro", "notes"}, {"rw", "data"}, {"allow-host", "example.com"}, {"allow-host", "example.com"}} {
		wider, err := p.Widen(w.home, []Option{grant})
		if err != nil {
			t.Fatal(err)
		}
		p = wider.Plan
	}
	want := "nsbox --net=allow --ro=" + hostpath.Quote(w.home+"/notes") + " --rw=" + hostpath.Quote(w.home+"/data") + " --allow-host=example.com claude --resume 1"
	if got := p.ResumeCommand("1"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAMissingFolderIsNamed(t *testing.T) {
	in := Inputs{Host: Host{ShellDir: "/missing"}}
	if err := in.FindProject(); err == nil || !strings.Contains(hint.Text(err), `"/missing" does not exist`) {
		t.Errorf("got %v", err)
	}
}

// A box can write the project's config, and patterns that only hide need no trust.
func TestUntrustedPatternsOnlyAdd(t *testing.T) {
	tree := map[string]string{}
	for _, path := range []string{"a/b/key", "a/b/c/key", "a/key", "b/a/key", "c/b/x", "key"} {
		tree["~/app/"+path] = ""
	}
	w := newWorld(t, tree)
	random := rand.New(rand.NewPCG(1, 2))
	pattern := func() string {
		parts := make([]string, 1+random.IntN(3))
		for i := range parts {
			parts[i] = []string{"a", "b", "c", "key", "*", "**", "k*"}[random.IntN(7)]
		}
		return strings.Join(parts, "/") + []string{"", "", "/"}[random.IntN(3)]
	}
	protected := func(project string) (hidden, pinned []string) {
		w.write("~/app/.nsbox.toml", project)
		p, err := w.plan(Request{})
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range p.Tree {
			switch e.Kind {
			case mounts.KindHidden:
				hidden = append(hidden, e.Target)
			case mounts.KindPinned:
				pinned = append(pinned, e.Target)
			}
		}
		return hidden, pinned
	}
	for range 500 {
		user := fmt.Sprintf("hide = [%q, %q]", pattern(), []string{"", "", "!"}[random.IntN(3)]+pattern())
		project := fmt.Sprintf("hide = [%q, %q]", pattern(), pattern())
		w.write("~/.config/nsbox/config.toml", user)
		hiddenBefore, pinnedBefore := protected("")
		hidden, pinned := protected(project)
		for _, path := range slices.Concat(hiddenBefore, pinnedBefore) {
			stillPinned := slices.Contains(pinnedBefore, path) && slices.Contains(pinned, path)
			if !stillPinned && !hostpath.WithinAny(hidden, path) {
				t.Fatalf("with the user's %s, the project's %s frees %s", user, project, path)
			}
		}
	}
}
