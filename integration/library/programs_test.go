//go:build linux

package library

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestTheProgramsInTheManual(t *testing.T) {
	needSource(t)
	page, err := os.ReadFile("../../docs/library.md")
	rig.Check(t, err)
	programs := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(page, -1)
	names := []string{"box", "start", "revert", "grant"}
	if len(programs) != len(names) {
		t.Fatalf("the page has %d programs, and this test runs %d", len(programs), len(names))
	}
	dir := t.TempDir()
	for i, name := range names {
		write(t, dir+"/"+name+"/main.go", string(programs[i][1]))
	}
	goTool := anotherModule(t, dir)
	w := rig.New(t)
	goTool(t, "0", "build", "-ldflags=-s", "-o", w.Mkdir("~/programs")+"/", "./...")
	w.AddPath("~/.local/bin")
	w.Sh(`mkdir -p ~/.local/bin; printf '#!/bin/sh\necho fixed >test\n' >~/.local/bin/claude; chmod +x ~/.local/bin/claude; echo failing >test`).OK()

	w.Sh("~/programs/box && rm made-in-a-box").Prints("test")
	w.Sh("~/programs/start && cat test").Prints("changed test\nfixed")
	w.Sh("~/programs/revert && cat test").Prints("changed test\nrestored 1 and removed 0\nfailing")

	box := w.Background("--net", "allow")
	const ask = "nsbox exec /.nsbox/bin/nsbox why example.com"
	w.Sh(ask).OK().Says("not reachable")
	w.Sh("~/programs/grant").Prints("widened the box in " + w.Project)
	w.Sh(ask).OK().Says("reachable on port")
	box.End().OK()
}

func TestAnotherModuleRunsEightSessionsAndRevertsOne(t *testing.T) {
	needSource(t)
	dir := t.TempDir()
	rig.Check(t, os.CopyFS(dir, os.DirFS("testdata/eight")))
	goTool := anotherModule(t, dir)
	w := withAgent(t)
	goTool(t, "0", "build", "-ldflags=-s", "-o", w.Path("~/eight"))
	w.AddPath("~/.local/bin")
	w.Sh(`for i in 0 1 2 3 4 5 6 7; do git init -qb main ~/work/p$i; echo p$i >~/work/p$i/name; done`).OK()

	var started, statuses []string
	for i := range 8 {
		started, statuses = append(started, fmt.Sprintf(`"p%d":"p%[1]d"`, i)), append(statuses, fmt.Sprintf(`"p%d":%[1]d`, i))
	}
	w.Sh("~/eight ~/work/p?").Prints(`{"Running":8,"Started":{` + strings.Join(started, ",") + `},"Statuses":{` + strings.Join(statuses, ",") + `},` +
		`"Hunks":{"name":"@@ -1,1 +0,0 @@\n-p3\n","notes":"@@ -0,0 +1,1 @@\n+work in p3\n"},"Refs":["refs/heads/main"],"Kinds":["revert","box"],"KnowsItsBox":true}`)
	w.Sh("cd ~/work; echo p?/n*; git -C p3 branch; git -C p4 branch").
		Prints("p0/notes p1/notes p2/notes p3/name p4/notes p5/notes p6/notes p7/notes\n* main")
}
