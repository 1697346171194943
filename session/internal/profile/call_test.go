package profile

import (
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

func loadWith(t *testing.T, name, table string) *Profile {
	t.Helper()
	fields, err := tomlfile.Parse([]byte(table))
	if err != nil {
		t.Fatal(err)
	}
	p, err := Load(name, Tables{name: fields})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestTableOlderThanItsBuiltInProfile(t *testing.T) {
	const table = "keys = ['MINE']\n"
	for _, name := range []string{"copilot", "qwen", "pi", "cline", "kilo", "kimi", "crush"} {
		if _, err := Load(name, Tables{name: nil}); err == nil || !strings.Contains(hint.Text(err), "add amend = true") {
			t.Errorf("%s without amend: %v", name, err)
		}
		if got := loadWith(t, name, table+"amend = true").Keys; !slices.Equal(got, append(load(t, name).Keys, "MINE")) {
			t.Errorf("%s with amend: %q", name, got)
		}
	}
}

func TestSkipPromptsOfASubcommand(t *testing.T) {
	p := loadWith(t, "bot", "skip-prompts = ['--auto']\nsession-subcommands = ['exec', 'chat']\nskip-prompts-for.exec = ['--unsafe']")
	for line, want := range map[string]string{"hi": "--auto hi", "chat hi": "chat --auto hi", "exec hi": "exec --unsafe hi"} {
		if got := strings.Join(p.Call(strings.Fields(line), true).Args, " "); got != want {
			t.Errorf("%s became %s", line, got)
		}
	}
}

func TestVariablesGoWithTheFlag(t *testing.T) {
	p := load(t, "copilot")
	if got := p.Call(nil, true).Env; !slices.Equal(got, []string{"COPILOT_ALLOW_ALL=true"}) {
		t.Errorf("got %q", got)
	}
	dropped := loadWith(t, "copilot", "amend = true\nskip-prompts = []")
	for _, call := range []Call{p.Call([]string{"--plan"}, true), p.Call([]string{"mcp"}, true), dropped.Call(nil, true)} {
		if call.Env != nil {
			t.Errorf("got %+v", call)
		}
	}
}

func TestResume(t *testing.T) {
	for line, want := range map[string]string{
		"claude prompt": "--resume ID",
		"claude prompt -c --model=x --permission-mode plan": "--resume ID --model=x --permission-mode plan",
		"claude -r OLD --disallowedTools Bash Edit -w feat": "--resume ID --disallowedTools Bash Edit -w feat",
		"claude -p hi":                    "",
		"claude --version":                "",
		"claude mcp list":                 "",
		"codex -mx -s read-only resume 7": "resume ID -m x -s read-only",
		"codex resume --last":             "resume ID",
		"codex exec hi":                   "",
		"pi -nt -xt bash --api-key k hi":  "--continue -nt -xt bash",
		"crush":                           "",
	} {
		words := strings.Fields(line)
		if got := strings.Join(load(t, words[0]).Resume(words[1:], "ID"), " "); got != want {
			t.Errorf("%s: got %q", line, got)
		}
	}
	if got := load(t, "codex").Resume(nil, ""); !slices.Equal(got, []string{"resume", "--last"}) {
		t.Errorf("without an ID: got %q", got)
	}
}

func TestQuestionsAboutAllAgents(t *testing.T) {
	for name, want := range map[string]string{"KILO_API_KEY": "KILO_API_KEY", "KILO_APIKEY": "KILO_API_KEY"} {
		if got := NearestKey(name, nil); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
	one := testing.AllocsPerRun(1, func() { load(t, "claude") })
	all := testing.AllocsPerRun(1, func() {
		EnvFiles(nil)
		ForAlias("nsbox-1.0", nil)
	})
	if all > 2*one {
		t.Errorf("a start's questions about all agents take %v allocations, and parsing one profile takes %v", all, one)
	}
}
