//go:build linux

package terminal

import "testing"

func TestAnEditDuringASuspensionIsTheUsers(t *testing.T) {
	t.Parallel()
	s := newScreen(t)
	s.enter(`nsbox run sh -c 'echo box >kilo.json; echo "rea"dy; until test -e done; do :; done'`, "ready")
	s.press(ctrlZ)
	s.expect("Stopped", prompt)
	s.enter(`echo mine >.mcp.json; touch done; fg`, "kilo.json", "Accept which?")
	s.enter("n", prompt)
	s.Sh(`cat .mcp.json; test ! -e kilo.json`).Prints("mine")
}

func TestUndoDoesNotWaitForAQuestionInAnotherTerminal(t *testing.T) {
	t.Parallel()
	s := newScreen(t)
	s.enter(`nsbox run --snapshot touch kilo.json junk`, "Accept which?")
	s.Sh(`timeout 20 nsbox undo --yes || test $? = 125`).OK().Says("a question waits in its terminal", "press Enter there")
	s.enter("n", prompt)
	s.Sh(`nsbox undo --yes; test ! -e junk`).OK()
}

func TestAGitSettingIsNotSaidToLeaveTheProject(t *testing.T) {
	t.Parallel()
	s := newScreen(t)
	s.enter(`git init -q; nsbox run git config alias.st status`, "alias.st", "Accept which?")
	s.lacks("taken out of the project")
	s.enter("n", prompt)
}

func TestABoxBuildsOnACommitFromItsSuspension(t *testing.T) {
	t.Parallel()
	s := newScreen(t)
	const commit = `git commit -q --allow-empty -m `
	s.Sh(`git init -q; git config user.name T; git config user.email t@example.com; ` + commit + `first`).OK()
	s.enter(`nsbox run sh -c 'echo "rea"dy; until test -e done; do :; done; `+commit+`box'`, "ready")
	s.press(ctrlZ)
	s.expect("Stopped", prompt)
	s.enter(commit+`mine; touch done; fg; echo "end"ed`, "ended")
	s.Sh(`git log --format=%s`).Prints("box\nmine\nfirst")
}
