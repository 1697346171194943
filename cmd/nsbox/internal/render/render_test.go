package render

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sh(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// historyOf prepares a project with one script, and runs another in a session.
func historyOf(t *testing.T, before, inBox string) *session.History {
	home := t.TempDir()
	sh(t, home, "umask 022; mkdir app; cd app; "+before)
	var out strings.Builder
	request := session.Request{
		Args: []string{"sh", "-ec", "umask 022; " + inBox}, Dir: home + "/app", Env: []string{"HOME=" + home, "PATH=/usr/bin:/bin"},
		Options: []session.Option{{Name: "net", Value: "none"}, {Name: "snapshot", Value: "true"}},
		Stdin:   strings.NewReader(""), Stdout: &out, Stderr: &out,
	}
	if err := session.Run(t.Context(), request); err != nil {
		t.Fatalf("%v: %s", err, &out)
	}
	return &session.History{Request: request}
}

func TestDiffText(t *testing.T) {
	d, err := historyOf(t, `printf '1\n2\n' >a; printf '\0' >bin; printf x >gone; touch mode; echo 1 >large`,
		`printf '1\n\033[2J\302\233\377\342\200\256\r\té\r\n' >a; printf '\0\1' >bin; echo n >'new
'; head -c 200001 /dev/zero | tr '\0' '\n' >large; rm gone; chmod 755 mode`).Diff(t.Context())
	check(t, err)
	defer d.Close()
	text := func(format Format) string {
		var out strings.Builder
		check(t, Diff(t.Context(), &out, d, format))
		return out.String()
	}
	if got, want := text(Format{}), `diff --git a/a b/a
--- a/a
+++ b/a
@@ -1,2 +1,2 @@
 1
-2
+\x1b[2J\u009b\xff\u202e\r`+"\té\r"+`
# bin: binary or large, 1 -> 2 bytes
diff --git a/gone b/gone
deleted file mode 100644
--- a/gone
+++ /dev/null
@@ -1,1 +0,0 @@
-x
\ No newline at end of file
# large: binary or large, 2 -> 200001 bytes
diff --git a/mode b/mode
old mode 100644
new mode 100755
diff --git "a/new\n" "b/new\n"
new file mode 100644
--- /dev/null
+++ "b/new\n"
@@ -0,0 +1,1 @@
+n
`; got != want {
		t.Errorf("the patch is:\n%s\nwant:\n%s", got, want)
	}
	if got, want := text(Format{Stat: true}), `changed        +1 -1  a
changed       binary  bin
deleted        +0 -1  gone
changed       binary  large
changed        +0 -0  mode
added          +1 -0  "new\n"
4 changed, 1 added, 1 deleted; +2 -2 lines
`; got != want {
		t.Errorf("the list is:\n%s\nwant:\n%s", got, want)
	}
	if got := text(Format{Style: Style{Color: true}}); !strings.Contains(got, "\x1b[31m-2\x1b[m\n") {
		t.Errorf("no color in %q", got)
	}
	data, err := json.Marshal(d)
	check(t, err)
	if want := `{"path":"gone","status":"deleted","old":{"type":"file","mode":"0644","size":1},"insertions":0,"deletions":1}`; !strings.Contains(string(data), want) {
		t.Errorf("%s lacks %s", data, want)
	}
}

func TestPlanText(t *testing.T) {
	plan, err := historyOf(t, "echo 1 >a; echo 1 >b",
		"echo 2 >a; rm b; touch .envrc; mkdir target; echo 'Signature: 8a477f597d28d172789f06886806bc55' >target/CACHEDIR.TAG").PlanUndo(t.Context())
	check(t, err)
	defer plan.Close()
	var list strings.Builder
	check(t, Plan(&list, plan, Style{}))
	if want := "remove   .envrc (can run commands)\nrevert   a\nrestore  b\nleave    target/ (rebuildable)\n"; list.String() != want {
		t.Errorf("the list is:\n%s\nwant:\n%s", &list, want)
	}
}

func TestADamagedFileDoesNotEndThePatch(t *testing.T) {
	history := historyOf(t, "printf 'old a' >a; printf 'old b' >b", "printf 'new a' >a; printf 'new b' >b")
	sh(t, history.Request.Dir, "sed -i 's/old a/bit-r/' ../.local/state/nsbox/snapshots/*/packs/*")
	d, err := history.Diff(t.Context())
	check(t, err)
	defer d.Close()
	var text strings.Builder
	if err := Diff(t.Context(), &text, d, Format{}); !errors.Is(err, session.ErrDamaged) || !strings.Contains(text.String(), "+new b") {
		t.Errorf("got %v, and:\n%s", err, &text)
	}
}
