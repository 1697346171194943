package session_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/escape"
)

// Run a command in a project as the nsbox command would, and take its work back.
func ExampleRun() {
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(home) }()
	project := filepath.Join(home, "app")
	if err := os.Mkdir(project, 0o755); err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	request := session.Request{
		// For an agent: Profile: "claude", Agent: true, and its key in Env.
		Args:    []string{"sh", "-c", "echo hello | tee notes.txt"},
		Options: []session.Option{{Name: "net", Value: "none"}, {Name: "snapshot", Value: "true"}},
		Dir:     project,
		Env:     []string{"HOME=" + home, "PATH=/usr/bin:/bin"},
		Stdin:   strings.NewReader(""),
		Stdout:  os.Stdout,
		Stderr:  os.Stdout,
	}
	if err := session.Run(ctx, request); err != nil {
		log.Fatal(escape.Error(err))
	}

	history := session.History{Request: request}
	plan, err := history.PlanRevert(ctx)
	if err != nil {
		log.Fatal(escape.Error(err))
	}
	defer plan.Close()
	for _, change := range plan.Changes {
		fmt.Println(change.Status, escape.Text(change.Path))
	}
	if _, err := plan.Apply(ctx); err != nil {
		log.Fatal(escape.Error(err))
	}
	// Output:
	// hello
	// added notes.txt
}
