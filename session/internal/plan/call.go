package plan

import (
	"github.com/nsbox/nsbox/session/internal/hint"
)

// planCall checks the agent's command line against what a box can do.
func (p *planner) planCall() error {
	if word := p.Call.Background; word != "" {
		return hint.Errorf("%s %s would go on in the background, but a box ends with its command", p.Profile.Name, word).
			Hint("leave out %s, and run nsbox in tmux or another terminal", word)
	}
	return nil
}
