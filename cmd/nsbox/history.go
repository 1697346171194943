package main

import (
	"context"
	"os"
	"strconv"

	"github.com/nsbox/nsbox/session"
)

// These commands catch no signal: the store survives a kill at any point.

func (call *invocation) history() *session.History {
	id, _ := strconv.Atoi(call.values["session"]) // zero, if it is not given, means the latest
	terminal := isTerminal(os.Stdout)
	return &session.History{
		Request: call.sessionRequest(), Session: id, Paths: call.request.Args, Only: call.on("only"),
		Out: os.Stdout, JSON: call.on("json"), Stat: call.on("stat"),
		Color: terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb", Raw: !terminal,
	}
}

func diff(call *invocation) error { return call.history().Diff(context.Background()) }

func sessions(call *invocation) error { return call.history().Sessions() }

func collect(call *invocation) error {
	history := call.history()
	switch {
	case call.on("yes"):
		history.FreeGone = func() bool { return true }
	case isTerminal(os.Stdin) && isTerminal(os.Stdout) && !history.JSON: // a script is never held up by a question
		history.FreeGone = func() bool { return confirm("Delete the snapshots and homes of the projects that are gone?") == nil }
	}
	return history.GC(context.Background())
}

func undo(call *invocation) error {
	return call.history().Undo(context.Background(), call.approval("Undo this?"))
}
