package command

import (
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Plural returns n and the noun, with an s unless n is 1.
func Plural(n int, noun string) string { return words.Plural(n, noun) }

// First lists the first n names, and counts the rest.
func First(n int, names []string) string { return words.First(n, names) }

// Quoted returns each name in double quotes, with its special characters escaped.
func Quoted(names []string) []string { return words.Quoted(names) }

// ShellWord quotes text for a shell, if it needs that.
func ShellWord(text string) string { return hostpath.Quote(text) }

// PathArgument spells a path of the project for a command that the user pastes in the folder cwd.
func PathArgument(project, cwd, path string) string { return hostpath.Argument(project, cwd, path) }

// CountsInWords says what changed, as the end of a session does.
func CountsInWords(c session.Counts) string { return store.Counts(c).InWords() }

// EndInWords says how a session ended, as --notify does.
func EndInWords(e session.End) string {
	return event.End{Status: e.Status, Cause: event.Cause(e.Cause), Signal: e.Signal}.String()
}
