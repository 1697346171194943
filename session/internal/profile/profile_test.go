package profile

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/home"
)

func load(t testing.TB, name string) *Profile {
	t.Helper()
	p, err := Load(name, nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestBuiltins(t *testing.T) {
	for _, name := range Names(nil) {
		p := load(t, name)
		if len(p.Find) == 0 || p.Install == "" || len(p.Keys) == 0 || len(p.Hosts) == 0 || p.EnvFile != ".env."+name {
			t.Errorf("%s is incomplete: %+v", name, p)
		}
		for _, s := range p.Secrets {
			if !slices.Contains(p.Keys, s.Key) || s.Upstream != NoUpstream && !slices.Contains(p.Hosts, strings.Split(s.Upstream, "/")[2]) {
				t.Errorf("%s: %+v names an unknown key or host", name, s)
			}
		}
	}
	if _, err := Load("cluade", nil); err == nil || !strings.Contains(hint.Text(err), "nearest is claude") {
		t.Errorf("got %v", err)
	}
	for alias, want := range map[string]string{"sandbox-claude": "claude", "cursor-agent-sandboxed": "cursor", "nsbox": "", "claude": ""} {
		if got, _ := ForAlias(alias, nil); got != want {
			t.Errorf("ForAlias(%s) = %q", alias, got)
		}
	}
	if p := load(t, "cursor"); len(p.Required(p.Find[0])) != 2 || p.Required(p.Find[1]) != nil || !p.Allowlist {
		t.Errorf("cursor: %+v", p)
	}
}

func TestContinue(t *testing.T) {
	p := load(t, "cursor")
	for want, lines := range map[bool][]string{
		true: {"", "question", "-f question", "--model help", "--model=x fix", "fix login", "-- -p", "-- help", "-H -p", "-Hp", "--api-key --resume"},
		false: {
			"--resume", "--resume=ID", "--resume ID", "--continue", "-p x", "x --print", "-fp x", "-w", "--worktree", "--worktree=N",
			"--version", "-v", "--help", "-h", "--list-models", "login", "mcp list", "resume", "help", "--model x logout", "-f ls",
		},
	} {
		for _, line := range lines {
			args := strings.Fields(line)
			expected := args
			if want {
				expected = append([]string{"--continue"}, args...)
			}
			if got := p.Call(args, true).Args; !slices.Equal(got, expected) {
				t.Errorf("%q became %q", line, got)
			}
			if got := p.Call(args, false).Args; !slices.Equal(got, args) {
				t.Errorf("without auto-continue, %q became %q", line, got)
			}
		}
	}
}

func TestCall(t *testing.T) {
	const skip, bypass = "--dangerously-skip-permissions", "--dangerously-bypass-approvals-and-sandbox"
	for _, c := range []struct {
		line, want             string
		noProject, refusesRoot bool
	}{
		{"claude -p hi", skip + " -p hi", false, true},
		{"claude " + skip, skip, false, true},
		{"claude mcp list", "mcp list", false, false},
		{"claude --version", skip + " --version", true, false},
		{"claude auth login", "auth login", true, false},
		{"codex hi", "--no-daemon " + bypass + " hi", false, false},
		{"codex -c a=b exec hi", "--no-daemon -c a=b exec " + bypass + " hi", false, false},
		{"codex -a never", "--no-daemon -a never", false, false},
		{"codex login", "login", true, false},
		{"gemini -p mcp", "--skip-trust --yolo -p mcp", false, false},
		{"gemini --approval-mode=plan", "--skip-trust --approval-mode=plan", false, false},
		{"gemini mcp list", "mcp list", false, false},
		{"opencode run hi", "run --auto hi", false, false},
		{"opencode session list", "session list", false, false},
		{"cursor --model login", "--continue --model login", false, false},
		{"cursor login", "login", true, false},
		{"claude --permission-mode plan", "--permission-mode plan", false, false},
		{"claude --restricted", "--restricted", false, false},
		{"claude --add-dir a mcp", skip + " --add-dir a mcp", false, true},
		{"codex -c sandbox_mode=read-only", "--no-daemon -c sandbox_mode=read-only", false, false},
		{"opencode --agent=plan", "--agent=plan", false, false},
		{"opencode --agent build", "--auto --agent build", false, false},
		{"copilot -p help", "--allow-all -p help", false, false},
		{"copilot --mode plan", "--mode plan", false, false},
		{"copilot login", "login", true, false},
		{"qwen -p mcp", "--yolo -p mcp", false, false},
		{"qwen --approval-mode plan", "--approval-mode plan", false, false},
		{"pi -na", "-na", false, false},
		{"pi -nt list", "-nt list", false, false},
		{"pi -xt list", "--approve -xt list", false, false},
		{"cline --plan", "--plan", false, false},
		{"kilo run hi", "run --auto hi", false, false},
		{"kimi", "--auto", false, false},
		{"kimi -p hi", "-p hi", false, false},
		{"kimi --plan", "--plan", false, false},
		{"crush", "--yolo", false, false},
		{"crush run hi", "run hi", false, false},
	} {
		words := strings.Fields(c.line)
		got := load(t, words[0]).Call(words[1:], true)
		if strings.Join(got.Args, " ") != c.want || got.NoProject != c.noProject || got.RefusesRoot != c.refusesRoot {
			t.Errorf("%s: %+v", c.line, got)
		}
	}
}

// The names are those that Claude Code 2.1.358 made in these folders.
func TestSlug(t *testing.T) {
	for dir, want := range map[string]string{
		"/tmp/profiles-h/proj/e\u0301.b":                        "-tmp-profiles-h-proj-e--b",
		"/tmp/profiles-h/proj/é😀_x/" + strings.Repeat("a", 190): "-tmp-profiles-h-proj-----x-" + strings.Repeat("a", 173) + "-30pldl",
	} {
		if got := load(t, "claude").Entries(os.Getenv, dir)[0].Path; got != ".claude/projects/"+want {
			t.Errorf("%q: got %q", dir, got)
		}
	}
}

func TestEntries(t *testing.T) {
	find := func(name, path string, dirs ...string) (found []home.Entry) {
		return slices.DeleteFunc(load(t, name).Entries(os.Getenv, dirs...), func(e home.Entry) bool { return !strings.HasPrefix(e.Path, path) })
	}
	for name, want := range map[string]home.Kind{"cursor": home.Seed, "claude": home.Fresh, Run: home.Fresh} {
		if got := find(name, ".gitconfig"); len(got) != 1 || got[0].Kind != want {
			t.Errorf("%s: %+v", name, got)
		}
	}
	if got := find("claude", ".claude/projects"); len(got) != 0 {
		t.Errorf("without a project: %+v", got)
	}
	if got := find("claude", ".claude/projects", "/a", "/a/b", "/a"); len(got) != 2 {
		t.Errorf("in a subfolder: %+v", got)
	}
	if got := find("codex", ".codex/config.toml", "/a.b")[0].Keep; !slices.Equal(got[0], []string{"projects", "/a.b"}) {
		t.Errorf("keep: %q", got)
	}
}

// The user's arguments all arrive, in order.
func FuzzCall(f *testing.F) {
	f.Add("-c x exec -- -fp --a=b - -=")
	profiles := []*Profile{load(f, "cursor"), load(f, "codex")}
	f.Fuzz(func(t *testing.T, line string) {
		for _, p := range profiles {
			rest := strings.Split(line, " ")
			for _, arg := range p.Call(slices.Clone(rest), true).Args {
				if len(rest) > 0 && arg == rest[0] {
					rest = rest[1:]
				}
			}
			if len(rest) > 0 {
				t.Fatalf("%s lost %q", p.Name, rest)
			}
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	for _, name := range append(Names(nil), Run) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				load(b, name)
			}
		})
	}
}

// A path flag that is not known to take a value would grant nothing.
func TestPathFlagsTakeValues(t *testing.T) {
	for _, name := range Names(nil) {
		p, err := Load(name, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, flag := range slices.Concat(p.ReadFlags, p.WriteFlags) {
			if got := p.FlagValues([]string{flag, "/path"}, flag); !slices.Equal(got, []string{"/path"}) {
				t.Errorf("%s %s takes %q", name, flag, got)
			}
		}
	}
}
