package profile

import (
	"reflect"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session/internal/tomlfile"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

func TestInstalls(t *testing.T) {
	fields, _ := tomlfile.Parse([]byte(`installs.A."~/a/versions" = ["node"]`))
	p, err := Load("mine", Tables{"mine": fields})
	if want := []toolchain.AgentInstall{{Name: "A", Dir: "a/versions", Runs: []string{"node"}}}; err != nil || !reflect.DeepEqual(p.Installs, want) {
		t.Errorf("got %+v, %v", p, err)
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
