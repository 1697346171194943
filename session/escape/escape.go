// Package escape keeps text from a project or from the network from driving a
// terminal. The errors, notices and results of package session may hold such text.
package escape

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/nsbox/nsbox/mounts/hint"
)

// Text spells out every character that does not print, as Go would in a string.
func Text(text string) string { return spellOut(text, strconv.IsPrint) }

// Content is [Text] for a line of a file. It spells out only what a terminal
// would obey and the marks that reorder text, so tabs and odd spaces stay.
func Content(line string) string {
	return spellOut(line, func(r rune) bool {
		return r == '\t' || !unicode.IsControl(r) && !unicode.Is(unicode.Bidi_Control, r)
	})
}

// Error is [Text] for an error or a notice. The cause stays on one line. The fix, if there is one, follows on lines of its own.
func Error(err error) string {
	if fix := hint.Of(err).Fix; fix != "" {
		return Text(err.Error()) + hint.Mark + Lines(fix)
	}
	return Text(err.Error())
}

// Lines is [Text] for text whose line breaks stay.
func Lines(text string) string { return spellOut(text, printsOrEndsLine) }

// Message is [Error] for a notice that has been joined into one string. Only the last hint counts as one, whatever a file's
// name in the cause imitates.
func Message(text string) string {
	at := strings.LastIndex(text, hint.Mark)
	if at < 0 {
		return Text(text)
	}
	return Text(text[:at]) + Lines(text[at:])
}

// JSON writes value as indented JSON.
func JSON[T any](w io.Writer, value T) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, Encoded(encoded.String()))
	return err
}

// Encoded escapes what does not print in a JSON text. An encoder lets the control characters above ASCII through, and
// terminals obey them.
func Encoded(encoded string) string {
	var out strings.Builder
	for _, r := range encoded {
		if printsOrEndsLine(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

func printsOrEndsLine(r rune) bool { return r == '\n' || strconv.IsPrint(r) }

func spellOut(text string, harmless func(rune) bool) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		invalid := r == utf8.RuneError && size == 1
		if harmless(r) && !invalid {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}
