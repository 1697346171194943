package settings

import (
	"slices"
	"strings"
	"unicode"

	"github.com/nsbox/nsbox/session/internal/envfile"
)

// harmlessVariable is [envfile.Harmless] for a value that may name other variables
// and paths. No URL keeps its login, since it is not this project's.
func harmlessVariable(name, value string) bool {
	literal := withoutReferences(value)
	if literal != value && slices.Contains([]string{"", "Bearer", "Basic", "token"}, strings.TrimSpace(literal)) {
		return true
	}
	if isPath(literal) {
		return !secretName(name) && harmlessText(literal)
	}
	// As in TOKEN_FOR_CI, which MAX_TOKENS is told from by its number.
	mayBeSecret := slices.ContainsFunc(secretLeads, func(lead string) bool { return strings.Contains(strings.ToLower(name), lead) })
	return envfile.Harmless(name, literal) && harmlessCommand(literal) && (!mayBeSecret || isSwitch(literal) || isNumber(literal))
}

// withoutReferences removes each $NAME, ${NAME}, {env:NAME} and {file:PATH}. A
// default, as in ${NAME:-value}, stays.
func withoutReferences(text string) string {
	var out strings.Builder
	for {
		at := strings.IndexAny(text, "${")
		if at < 0 {
			return out.String() + text
		}
		out.WriteString(text[:at])
		text = text[at:]
		inside, _, closed := strings.Cut(text[:min(len(text), 256)], "}")
		switch {
		case closed && (strings.HasPrefix(text, "{env:") || strings.HasPrefix(text, "{file:") || strings.HasPrefix(text, "${")):
			_, fallback, _ := strings.Cut(inside, ":-")
			out.WriteString(fallback)
			text = text[len(inside)+1:]
		case len(text) > 1 && text[0] == '$' && isNameRune(rune(text[1])):
			text = strings.TrimLeftFunc(text[1:], isNameRune)
		default:
			out.WriteByte(text[0])
			text = text[1:]
		}
	}
}

// isPath tells a path from a token in Base64, which may start with a slash too.
func isPath(word string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(word, "/"), "/")
	return strings.HasPrefix(word, "~/") || strings.HasPrefix(word, "/") && ordinaryPart(top) && !strings.ContainsAny(word, "+=")
}

func isSwitch(value string) bool {
	return slices.Contains([]string{"", "true", "false", "yes", "no", "on", "off"}, strings.ToLower(value))
}

func isNumber(value string) bool { return strings.Trim(value, "0123456789") == "" }

func isNameRune(r rune) bool { return r == '_' || isAlphanumeric(r) }

func isAlphanumeric(r rune) bool {
	return r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

func secretName(name string) bool { return !envfile.Harmless(name, "x") }

// harmlessText reports whether free text, such as a hook's command, is made of
// ordinary words, of paths and of URLs without a login, and gives no value to a
// name such as API_KEY or --password.
func harmlessText(text string) bool {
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
		if (assigns || takesNext) && namesSecret(name) && isLiteral(value) || !ordinaryWord(word) {
			return false
		}
	}
	return true
}

// namesSecret leaves out two endings that are everyday words in a command, as in
// --exit-code and hash=$1.
func namesSecret(name string) bool {
	name = strings.ToLower(strings.TrimSuffix(name, ":"))
	return secretName(name) && !strings.HasSuffix(name, "code") && !strings.HasSuffix(name, "hash")
}

// splitWords parts text at spaces, quotes and semicolons. What the shell computes starts with "$".
func splitWords(text string) []string {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "`", " $"), ";", " ; ")
	return strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'\,`, r) })
}

// isLiteral reports whether a word is a value, and not a variable, a path, a flag,
// an operator, or the scheme that comes before a token in a header.
func isLiteral(word string) bool {
	if strings.HasPrefix(word, "${") {
		word = withoutReferences(word)
	}
	return word != "" && !strings.ContainsRune("$-/~|&;<>(){}[]%*.", rune(word[0])) &&
		!slices.Contains([]string{"Bearer", "true", "false"}, strings.TrimRight(word, "}"))
}

// ordinaryWord reports whether a word has neither a login nor anything like a token in it.
func ordinaryWord(word string) bool {
	if _, rest, isURL := strings.Cut(word, "://"); isURL {
		server, path, _ := strings.Cut(rest, "/")
		user, _, hasUser := strings.Cut(server, "@")
		hasPassword := strings.Contains(server, ":") && strings.Contains(strings.ReplaceAll(path, "/@", "/"), "@")
		if hasUser && withoutReferences(user) != "" && (strings.Contains(user, ":") || !strings.Contains(word, "ssh://")) || hasPassword {
			return false
		}
		_, query, _ := strings.Cut(path, "?")
		if query != "" && slices.ContainsFunc(strings.Split(query, "&"), func(pair string) bool {
			name, value, _ := strings.Cut(pair, "=")
			return !harmlessVariable(name, value)
		}) {
			return false
		}
	} else if isPath(word) {
		return true // folders of Nix and of caches are named by a hash
	} else if login, server, _ := strings.Cut(word, "@"); strings.Contains(server, ":") {
		// A proxy or a database needs no scheme: NAME:WORD@HOST:PORT.
		if _, password, _ := strings.Cut(login, ":"); isLiteral(password) {
			return false
		}
	}
	parts := strings.FieldsFunc(word, func(r rune) bool { return !isAlphanumeric(r) })
	return !slices.ContainsFunc(parts, func(part string) bool { return !ordinaryPart(part) })
}

// ordinaryPart reports whether a run of letters and digits reads as a name or a number,
// such as "getElementById", "python312" or "20250514". A token changes between
// digits, small letters and capitals far more often.
func ordinaryPart(part string) bool {
	const short, maxMixed, maxLetters = 7, 15, 40
	digits, digitRuns, capitalRuns := 0, 0, 0
	last := ' '
	for _, r := range part {
		if unicode.IsDigit(r) {
			digits++
		}
		if unicode.IsDigit(r) && !unicode.IsDigit(last) {
			digitRuns++
		} else if unicode.IsUpper(r) && unicode.IsLower(last) {
			capitalRuns++
		}
		last = r
	}
	switch {
	case len(part) <= short:
		return true
	case digits == len(part):
		return digits <= 9
	case digits > 0:
		return len(part) <= maxMixed && digitRuns == 1 && digits <= 4
	}
	return len(part) <= maxLetters && capitalRuns*4 <= len(part)
}

// After one of these words, a command's next word is taken for a secret.
var secretLeads = []string{"token", "secret", "password", "passwd", "passphrase", "apikey", "basic", "sshpass"}

// harmlessCommand is a stricter [harmlessText], for an alias or a function. People
// type short passwords there, and little is lost with one alias.
func harmlessCommand(text string) bool {
	words := append(splitWords(text), "")
	for i, word := range words[:len(words)-1] {
		next := words[i+1]
		name, _, assigns := strings.Cut(word, "=")
		parts := strings.FieldsFunc(strings.ToLower(withoutReferences(name)), func(r rune) bool { return !isAlphanumeric(r) })
		lead := slices.IndexFunc(parts, func(part string) bool { return slices.Contains(secretLeads, part) })
		switch {
		case lead < 0 || assigns || strings.ContainsAny(word, "/("):
		case lead < len(parts)-1 && !strings.HasPrefix(word, "-"), isLiteral(next), word == "sshpass":
			return false
		}
		// These are the ways of mysql -pWORD, curl -u NAME:WORD and docker login -p WORD.
		before := strings.Join(words[max(0, i-8):i], " ")
		logsIn := slices.ContainsFunc([]string{"mysql", "maria", "mongo", "login", "redis"}, func(s string) bool { return strings.Contains(before, s) })
		_, password, _ := strings.Cut(next, ":")
		switch {
		case logsIn && strings.HasPrefix(word, "-p") && isLiteral(word[2:]),
			logsIn && (word == "-p" || word == "-a") && isLiteral(next) && !unicode.IsDigit(rune(next[0])),
			(word == "-u" || word == "--user") && isLiteral(password) && !isNumber(password):
			return false
		}
	}
	return harmlessText(text)
}
