package merge

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// edited inserts, replaces and deletes a few lines. New lines come from a small set, so that the sides can agree.
func edited(r *rand.Rand, lines []string) []string {
	lines = slices.Clone(lines)
	for range 1 + r.IntN(3) {
		at := r.IntN(len(lines) + 1)
		lines = slices.Delete(lines, at, min(len(lines), at+r.IntN(3)))
		if line := fmt.Sprintf("new %d %d", at, r.IntN(2)); r.IntN(3) > 0 && !slices.Contains(lines, line) {
			lines = slices.Insert(lines, at, line)
		}
	}
	return lines
}

// The lines are unique, since among equal ones two diffs can place a change differently and both be right.
func TestLinesAgreeWithGit(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	dir, outcomes := t.TempDir(), map[bool]int{}
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 0))
		var base []string
		for i := range r.IntN(30) {
			base = append(base, fmt.Sprint("line ", i))
		}
		newline := []string{"\n", "\r\n"}[r.IntN(2)]
		var texts [3][]byte
		for i, lines := range [][]string{edited(r, base), base, edited(r, base)} {
			texts[i] = []byte(strings.Join(lines, newline))
			if len(lines) > 0 && r.IntN(8) > 0 {
				texts[i] = append(texts[i], newline...)
			}
			if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), texts[i], 0o600); err != nil {
				t.Fatal(err)
			}
		}
		git := exec.Command("git", "merge-file", "-p", "0", "1", "2")
		git.Dir, git.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		want, err := git.Output()
		if exit, ran := errors.AsType[*exec.ExitError](err); err != nil && (!ran || exit.ExitCode() > 127) {
			t.Fatal(err)
		}
		got, ok := Lines(texts[1], texts[0], texts[2])
		if ok != (err == nil) || ok && !bytes.Equal(got, want) {
			t.Fatalf("seed %d: %q gave %q, %v; git gave %q", seed, texts, got, ok, want)
		}
		outcomes[ok]++
	}
	if outcomes[true] < 30 || outcomes[false] < 30 {
		t.Fatalf("too few of one outcome: %v", outcomes)
	}
}

func FuzzLines(f *testing.F) {
	f.Add([]byte("a\nb\na\n"), []byte("b\n+++ b\n@@\na"))
	f.Add([]byte(""), []byte("\\\n"))
	f.Fuzz(func(t *testing.T, base, other []byte) {
		for _, sides := range [][2][]byte{{base, other}, {other, base}, {other, other}} {
			if got, ok := Lines(base, sides[0], sides[1]); !ok || !bytes.Equal(got, other) {
				t.Fatalf("%q with %q gave %q, %v", base, sides, got, ok)
			}
		}
	})
}
