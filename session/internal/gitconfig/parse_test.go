package gitconfig

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// TestConfigAgreesWithGit has git read random texts that Parse accepts.
func TestConfigAgreesWithGit(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	dir := t.TempDir()
	pieces := []string{"[a]", "[A.b]", `[a "B\"."]`, "[", "]", "k", "K=", "k = v", " ", "\n", "\n", "\r\n", "\r", `"`, `\`, "\\\n", `\n`, "#", ";", ".", "\v", "é"}
	random := rand.New(rand.NewPCG(1, 2))
	for compared := 0; compared < 200; {
		text := "[s]"
		for range 10 {
			text += pieces[random.IntN(len(pieces))]
		}
		settings, err := Parse(text)
		if err != nil || len(settings) == 0 {
			continue
		}
		compared++
		var want string
		for _, s := range settings {
			if want += s.Key; !s.Bare {
				want += "\n" + s.Value
			}
			want += "\x00"
		}
		cmd := exec.Command("git", "config", "-f", "-", "-lz")
		cmd.Dir, cmd.Env, cmd.Stdin = dir, []string{"HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}, strings.NewReader(text)
		got, err := cmd.Output()
		// Versions of git differ on whether inner whitespace becomes spaces.
		if err != nil || strings.ReplaceAll(string(got), "\r", " ") != strings.ReplaceAll(want, "\r", " ") {
			t.Errorf("%q: git reads %q (%v), we read %q", text, got, err, want)
		}
	}
}

// FuzzParse checks that each setting's own bytes give its value again.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"\ufeff[core]\r\n\tbare = false\r\n", "[a \"B.\\\"c\"] k = \" v \" ; c\n", "[a.B]k\n[user]name=a\\\n b\\t#\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		settings, _ := Parse(text)
		for _, s := range settings {
			alone, err := Parse(text[s.Start:s.End])
			if err != nil || len(alone) != 1 || alone[0].Value != s.Value || !strings.HasSuffix(s.Key, alone[0].Key) {
				t.Fatalf("%+v alone gives %+v, %v", s, alone, err)
			}
		}
	})
}
