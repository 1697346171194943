// Command eight runs a session in each project that it is given, all at once. Then it reads the changes of the fourth, and
// reverts it. It parses no text, and prints what it has learned as JSON.
package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/nsbox/nsbox/session"
)

// The agent waits for the end of its input, so all sessions run until the program lets them end.
const script = `echo "work in $(cat name)" >notes; rm name; git -c user.name=T -c user.email=t@example.com commit -qm work --allow-empty; cat; exit ${PWD: -1}`

type report struct {
	Running     int               // how many of the sessions were listed at the same time
	Started     map[string]string // the project in the first event of each project's session
	Statuses    map[string]int
	Hunks       map[string]string // by path
	Refs        []string
	Kinds       []string // of the fourth project's sessions, newest first
	KnowsItsBox bool
}

func main() {
	ctx, projects := context.Background(), os.Args[1:]
	r := report{Started: map[string]string{}, Statuses: map[string]int{}, Hunks: map[string]string{}}
	var sessions []*session.Session
	var inputs []io.Closer
	for _, project := range projects {
		stdin, input := io.Pipe()
		s, err := session.Start(ctx, session.Request{
			Profile: "claude", Agent: true, Args: []string{"-p", script}, Dir: project, Stdin: stdin, Stdout: io.Discard, Stderr: os.Stderr,
			OnEvent: func(e session.Event) {
				if e.Start != nil {
					r.Started[filepath.Base(project)] = filepath.Base(e.Start.Project)
				}
			},
		})
		check(err)
		sessions, inputs = append(sessions, s), append(inputs, input)
	}
	boxes, err := session.Boxes(ctx, session.Request{})
	check(err)
	for _, box := range boxes {
		for i, s := range sessions {
			if box.ID == s.ID() && box.Project == projects[i] {
				r.Running++
			}
		}
	}
	var results []session.Result
	for i, s := range sessions {
		check(inputs[i].Close())
		result, _ := s.Wait() // the error is the status
		results, r.Statuses[filepath.Base(projects[i])] = append(results, result), result.Status
	}

	history := session.History{Request: session.Request{Dir: projects[3]}, Session: results[3].Session}
	diff, err := history.Show(ctx)
	check(err)
	for _, change := range diff.Changes {
		r.Hunks[change.Path], err = diff.Hunks(change)
		check(err)
	}
	for _, ref := range diff.Repositories[0].Refs {
		r.Refs = append(r.Refs, ref.Name)
	}
	diff.Close()

	plan, err := history.PlanRevert(ctx)
	check(err)
	outcome, err := plan.Apply(ctx)
	check(err)
	plan.Close()
	_, records, err := history.Sessions()
	check(err)
	for _, record := range records {
		r.Kinds = append(r.Kinds, record.Kind)
	}
	r.KnowsItsBox = records[0].ID == outcome.ID && records[1].Box == sessions[3].ID() && records[1].End.Status == results[3].Status
	check(json.NewEncoder(os.Stdout).Encode(r))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
