package follow

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// Text in single quotes is one word, whatever it holds.
func FuzzSplit(f *testing.F) {
	f.Add(`A=b "$HOME/my x" >>log; (y|z) \`)
	f.Fuzz(func(t *testing.T, text string) {
		split(text)
		quoted := "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
		if words := split(quoted); text != "" && !slices.Equal(words, []word{{text: text, program: true}}) {
			t.Fatalf("%s gives %+v", quoted, words)
		}
	})
}

// Nothing after the front matter counts, whatever that holds.
func FuzzFrontMatter(f *testing.F) {
	f.Add("hooks:\r\n  - command: |\n\n    x\n# c\nname")
	f.Fuzz(func(t *testing.T, text string) {
		walkFrontMatter("---\n"+text+"\n---\nbody: x", func(keys []string, _ int, _ string) {
			if keys[0] == "body" && !strings.Contains(text, "body") {
				t.Fatalf("%q does not end", text)
			}
		})
	})
}

// No settings, in any format, bring a key or a link to one.
func FuzzSearch(f *testing.F) {
	home, err := filepath.EvalSymlinks(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	for _, err := range []error{
		os.Mkdir(home+"/.ssh", 0o700), os.WriteFile(home+"/.ssh/id.md", nil, 0o700), os.Symlink(".ssh", home+"/link"),
		os.WriteFile(home+"/fine.sh", []byte(". ./link/id.md ~/.ssh/id.md"), 0o700),
	} {
		if err != nil {
			f.Fatal(err)
		}
	}
	var patterns []Pattern
	for _, kind := range Kinds {
		patterns = append(patterns, Pattern{kind, []string{"a", "*"}}, Pattern{kind, []string{"cafile"}})
	}
	host := Host{Home: home, BoxHome: "/home/agent", Getenv: func(string) string { return "" }}
	search := func(text string) (brought []string) {
		for _, from := range []source{{real: "s.json"}, {real: "s.toml"}, {real: "s.md", depth: 1}, {real: "SKILL.md"}, {real: "git"}, {real: "npmrc"}} {
			s := newSearch(host)
			from.Rule = &Rule{Git: from.real == "git", Pairs: from.real == "npmrc", Patterns: patterns}
			from.place = place{home, host.BoxHome}.join(from.real)
			s.parse(from, []byte(text))
			for _, need := range s.Needs {
				brought = append(brought, need.Real)
			}
		}
		return brought
	}
	for _, seed := range []string{
		`{"a": {"b": ["sh -c '~/fine.sh ~/link/id.md'", "{file:link/*}", "${X:-~}/.ssh"]}}`,
		"[[a]]\nb = ['~/fine.sh', {c = 1}, '~/.ssh/../.ssh/id.md']",
		"[a]\nb = :(optional)~/link\nb = ~/fine.sh",
		"\ufeffcafile = '~/fine.sh' # mine\r\ncafile: ~/link/id.md",
		"@fine.sh, *@link/id.md* `@x` @~/a\\ b",
	} {
		if !slices.Contains(search(seed), home+"/fine.sh") {
			f.Fatalf("%q does not bring the harmless script", seed)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, real := range search(text) {
			if hostpath.Overlap(home+"/.ssh", real) {
				t.Fatalf("%q brings %s", text, real)
			}
		}
	})
}
