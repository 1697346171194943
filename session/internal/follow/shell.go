package follow

import (
	"slices"
	"strings"
)

// word is a word of a shell command, without its quotes.
type word struct {
	text    string
	program bool // it is the first of a command
	output  bool // it follows a >
}

// split returns the words of shell text. It expands nothing and runs nothing.
func split(text string) (words []word) {
	var current strings.Builder
	next := word{program: true}
	end := func() {
		if current.Len() == 0 {
			return
		}
		next.text = current.String()
		current.Reset()
		words = append(words, next)
		next = word{program: next.program && precedesProgram(next.text)}
	}
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote && quote != 0:
			quote = 0
		case c == '\\' && quote != '\'' && i+1 < len(text):
			i++
			current.WriteByte(text[i])
		case quote != 0:
			current.WriteByte(c)
		case c == '"' || c == '\'':
			quote = c
		case strings.IndexByte(" \t\r<", c) >= 0:
			end()
		case c == '>':
			end()
			next = word{output: true}
		case strings.IndexByte(";|&()`\n", c) >= 0:
			end()
			next = word{program: true}
		default:
			current.WriteByte(c)
		}
	}
	end()
	return words
}

func precedesProgram(text string) bool {
	switch text {
	case "if", "then", "else", "do", "!", "{", "exec", "env", "command", "nohup":
		return true
	}
	n := nameLength(text)
	return n > 0 && strings.HasPrefix(text[n:], "=")
}

// nameLength returns the length of the variable's name that text starts with.
func nameLength(text string) int {
	return len(text) - len(strings.TrimLeft(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"))
}

// Programs returns the first word of each command in shell text, and the word after a launcher such as npx.
func Programs(text string, launchers []string) (programs []string) {
	launched := false
	for _, w := range split(text) {
		if w.program || launched && w.text[0] != '-' {
			programs, launched = append(programs, w.text), slices.Contains(launchers, w.text) || launched && precedesProgram(w.text)
		}
	}
	return programs
}
