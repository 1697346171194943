package profile

import (
	"slices"
	"strings"
)

// Brief says how an agent is told about its box, beside the user's own
// instructions and hooks and never in their place.
type Brief struct {
	// Args are added to a call that starts a chat. {text} stands for the brief.
	Args []string
	// Beside names flags that an agent takes from only one place in its command
	// line. Args go next to the last of them that the user gave.
	Beside []string
	// Env sets variables. A value that starts with ":" or "," joins the user's list.
	Env []string
	// Files are made for the box, read-only. {text} stands for the brief.
	Files []BriefFile
	// MarksTurns is set if these install a hook that reports each prompt to nsbox.
	MarksTurns bool
}

// BriefFile is a file for the box. Its path starts with /.nsbox/ or ~/.
type BriefFile struct{ Path, Content string }

// AddTo returns an agent's arguments with those of the brief.
func (b Brief) AddTo(args []string, text string) []string {
	at := 0
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if slices.ContainsFunc(b.Beside, func(flag string) bool { return strings.HasPrefix(args[i], flag) }) {
			at = i
		}
	}
	added := slices.Clone(b.Args)
	for i := range added {
		added[i] = strings.ReplaceAll(added[i], "{text}", text)
	}
	return slices.Concat(args[:at], added, args[at:])
}
