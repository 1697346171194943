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
