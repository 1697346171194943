package profile

import (
	"reflect"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session/internal/tomlfile"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

func TestEveryProfileKnowsEachAgentsInstalls(t *testing.T) {
	var want []toolchain.AgentInstall
	for _, name := range Names(nil) {
		want = append(want, load(t, name).installs...)
	}
	if got := load(t, Run).Installs(); len(want) < 3 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := load(t, "claude").Installs(); len(got) != len(want) {
		t.Errorf("got %v, want each of %v once", got, want)
	}
}

func TestBadInstall(t *testing.T) {
	for _, text := range []string{`installs.A."/opt/a" = []`, `installs.A."~/../a" = []`, `installs.A."~/a" = true`} {
		fields, _ := tomlfile.Parse([]byte(text))
		if _, err := Load("mine", Tables{"mine": fields}); err == nil || !strings.Contains(err.Error(), "bad install folder") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestLogins(t *testing.T) {
	for name, want := range map[string]string{"cursor": ".config/cursor/auth.json", "codex": ".codex/auth.json"} {
		if got := load(t, name).Logins(func(string) string { return "" }); len(got) != 1 || got[0].Path != want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func BenchmarkInstalls(b *testing.B) {
	p := &Profile{Name: Run}
	for b.Loop() {
		p.Installs()
	}
}
