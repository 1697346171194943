package hostpath

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+:@=,"

// Quote makes text one word for a shell, so that a hint can be pasted. What a
// terminal would not show as it is becomes an escape that the shell undoes.
func Quote(text string) string {
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\'':
			out.WriteString(`'\''`)
		case r == '\n':
			out.WriteString(`'$'\n''`)
		case strconv.IsPrint(r) && (r != utf8.RuneError || size > 1):
			out.WriteRune(r)
		default:
			size = 1
			fmt.Fprintf(&out, `'$'\x%02x''`, text[0])
		}
		text = text[size:]
	}
	return "'" + out.String() + "'"
}

// QuoteGlob makes a pattern that matches only path.
func QuoteGlob(path string) string {
	for _, special := range []string{`\`, `*`, `?`, `[`} { // a strings.Replacer takes 6 KB to build
		path = strings.ReplaceAll(path, special, `\`+special)
	}
	return path
}
