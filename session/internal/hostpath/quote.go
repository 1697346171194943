package hostpath

import "strings"

const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+:@=,"

// Quote makes text one word for a shell, so that a hint can be pasted. A line
// end becomes an escape, since it would start a line of its own in a message.
func Quote(text string) string {
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.NewReplacer("'", `'\''`, "\n", `'$'\n''`).Replace(text) + "'"
}
