package secret

import (
	"slices"
	"strings"
	"unicode"
)

// HarmlessText reports whether free text, such as a hook's command, is made of
// ordinary words, of paths and of URLs without a login, and gives no value to a
// name such as API_KEY or --password.
func HarmlessText(text string) bool {
	words := splitWords(text)
	for i, word := range words {
		name, value, assigns := strings.Cut(word, "=")
		if header, rest, found := strings.Cut(word, ":"); found && !assigns && strings.ContainsFunc(header, unicode.IsUpper) {
			name, value, assigns = header, rest, true // as in X-Api-Key:WORD, but not in key:generate
		} else if word == ":" && i > 0 {
			name = words[i-1] // a member of JSON, without its quotes
		}
		isFlag := strings.HasPrefix(word, "--") && !strings.HasPrefix(word, "--no-")
		takesNext := assigns && value == "" || !assigns && (isFlag || strings.HasSuffix(word, ":") || word == "Bearer")
		if takesNext && i+1 < len(words) {
			value = words[i+1]
		}
		if (assigns || takesNext) && NamedInCommand(name) && isLiteral(value) || !OrdinaryWord(word) {
			return false
		}
	}
	return !feedsPassword(text)
}

// splitWords splits text at spaces, quotes, commas and semicolons. A backtick becomes "$",
// so that every word which the shell computes starts with that.
func splitWords(text string) []string {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "`", " $"), ";", " ; ")
	return strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'\,`, r) })
}

// isLiteral reports whether a word is a value, and not a variable, a path, a flag,
// an operator, or the scheme that comes before a token in a header.
func isLiteral(word string) bool {
	if strings.HasPrefix(word, "${") {
		word = WithoutReferences(word)
	}
	return word != "" && !strings.ContainsRune("$-/~|&;<>(){}[]%*.", rune(word[0])) &&
		!slices.Contains([]string{"Bearer", "true", "false"}, strings.TrimRight(word, "}"))
}

// OrdinaryWord reports whether a word has neither a login nor anything like a token in it.
func OrdinaryWord(word string) bool {
	if _, rest, isURL := strings.Cut(word, "://"); isURL {
		server, path, _ := strings.Cut(rest, "/")
		user, _, hasUser := strings.Cut(server, "@")
		hasPassword := strings.Contains(server, ":") && strings.Contains(strings.ReplaceAll(path, "/@", "/"), "@")
		if hasUser && WithoutReferences(user) != "" && (strings.Contains(user, ":") || !strings.Contains(word, "ssh://")) || hasPassword {
			return false
		}
		_, query, _ := strings.Cut(path, "?")
		if query != "" && slices.ContainsFunc(strings.Split(query, "&"), func(pair string) bool {
			name, value, _ := strings.Cut(pair, "=")
			return !HarmlessVariable(name, value)
		}) {
			return false
		}
	} else if IsPath(word) {
		return true // the folders of Nix and of caches are named by a hash
	} else if login, server, _ := strings.Cut(word, "@"); strings.Contains(server, ":") {
		// A proxy or a database needs no scheme: NAME:WORD@HOST:PORT.
		if _, password, _ := strings.Cut(login, ":"); isLiteral(password) {
			return false
		}
	}
	return allRuns(word, shape.fitsText)
}
