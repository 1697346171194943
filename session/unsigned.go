package session

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/repo"
)

// sayIfUnsigned covers the work of the box from now on.
func sayIfUnsigned(live *liveBox) cleanUp {
	began := time.Now()
	return func(ctx context.Context) { live.log.SayAtExit(unsignedWork(ctx, live, began)) }
}

// unsignedWork returns a notice if a box without --sign has made what the user's git would have signed.
func unsignedWork(ctx context.Context, live *liveBox, since time.Time) error {
	p := live.plan()
	if p.Signer != nil || p.GitDir() == "" {
		return nil
	}
	tips, tagged, pushed := "", false, false
	if config.Git.Last(p.Layers).Value == repo.ReadWrite.String() { // then no move is recorded
		tips = "HEAD\n"
	}
	record := live.follow(event.RefMoved)
	moves, _ := record.Next() // the user hears if the record has failed
	for _, move := range moves {
		switch name := move.Subject; {
		case move.Ref == nil || move.Ref.To == "":
		case strings.HasPrefix(name, "refs/tags/"):
			tagged = true
		case strings.HasPrefix(name, "refs/remotes/"):
			pushed = true // or fetched, which looks the same
		case name == "HEAD" || strings.HasPrefix(name, "refs/heads/"):
			tips += strings.TrimPrefix(move.Ref.To, "ref: ") + "\n"
		}
	}
	if tips == "" && !tagged && !pushed {
		return nil
	}
	var what string
	switch git, err := p.UsersGit(); {
	case err != nil:
		return nil // a config that git cannot read signs nothing
	case tips != "" && git.IsOn("commit.gpgsign") && hasUnsignedCommit(ctx, p, tips, since):
		what = "commits"
	case tagged && (git.IsOn("tag.gpgsign") || git.IsOn("tag.forcesignannotated")):
		what = "tags"
	case pushed && git.IsOn("push.gpgsign"):
		what = "pushes"
	default:
		return nil
	}
	return hint.Errorf("%s made in the box are unsigned, although your git config signs", what).Hint("to have them signed, add --sign")
}

// hasUnsignedCommit reports whether one of the tips is new and has no signature. A box also moves refs to the user's commits.
func hasUnsignedCommit(ctx context.Context, p *plan.Plan, tips string, since time.Time) bool {
	git, err := gitFor(p.Inputs).program()
	if err != nil {
		return false
	}
	box, err := git.Start(ctx, hostgit.Folder{Path: p.Git.CommonDir(), GitDir: true})
	if err != nil {
		return false
	}
	defer box.Close()
	args := []string{"--git-dir", p.GitDir(), "rev-list", "--header", "--no-walk", "--ignore-missing", fmt.Sprint("--max-age=", since.Unix()), "--stdin"}
	text, _ := box.Run(ctx, hostgit.Command{Args: args, Input: tips}) // what cannot be read gets no notice
	return strings.Count(text, "\ncommitter ") > strings.Count(text, "\ngpgsig")
}
