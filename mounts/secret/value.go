package secret

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Harmless reports whether a setting is plainly no secret. That is true of an
// empty value, a boolean, a number, a short word, the address of a server, and
// a URL that has no credential or names the loopback. Under a name such as
// API_KEY, dbPassword or auth.token, only an empty value or "null" is harmless.
func Harmless(name, value string) bool {
	switch {
	case value == "", value == "null":
		return true
	case NamesKey(name):
		return false
	case doubtfulName(name):
		_, err := strconv.ParseUint(value, 10, 8) // a count
		return err == nil || IsSwitch(value)
	case strings.Contains(value, "://"):
		return !slices.ContainsFunc(strings.Split(value, ","), func(one string) bool { return !harmlessURL(strings.TrimSpace(one)) })
	}
	return Plain(value)
}

const (
	maxPlain  = 80 // bytes in a plain value
	maxParts  = 8  // words in it
	maxDigits = 9  // account and card numbers have more
)

// numberedWords are the names of drivers and formats that look like a password with a digit.
var numberedWords = []string{"sqlite3", "mysql2", "psycopg2", "pg8000", "python3", "oauth2", "utf8mb4", "base64", "sha256"}

// Plain reports whether text is a few short words and numbers, such as
// "development", "us-east-1", "30s", "db.example.com:5432" or "./data/app.db".
func Plain(text string) bool {
	if _, err := netip.ParseAddrPort(text); err == nil {
		return true
	} else if _, err := netip.ParseAddr(text); err == nil {
		return true
	}
	isOdd := func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune(" -_./:,*[]", r) }
	mayBeToken := func(run string) bool { return !shapeOf(run).fitsValue() && !slices.Contains(numberedWords, run) }
	return len(text) <= maxPlain && !strings.ContainsFunc(text, isOdd) && shapeOf(text).digits <= maxDigits &&
		len(runs(text)) <= maxParts && !slices.ContainsFunc(runs(text), mayBeToken)
}

// IsSwitch reports whether a value turns something on or off. An empty one does.
func IsSwitch(value string) bool {
	return slices.Contains([]string{"", "true", "false", "yes", "no", "on", "off"}, strings.ToLower(value))
}

// IsPath tells a path from a token in Base64, which may start with a slash too.
func IsPath(word string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(word, "/"), "/")
	inHome := strings.HasPrefix(word, "~") && strings.HasPrefix(strings.TrimLeft(word[1:], "abcdefghijklmnopqrstuvwxyz0123456789._-"), "/") // ~/ or ~user/
	return inHome || strings.HasPrefix(word, "/") && shapeOf(top).fitsText() && !strings.ContainsAny(word, "+=")
}

// HarmlessVariable is [Harmless] for a value that may name other variables
// and paths. Even a URL of the loopback may not have a login, since that may be another project's.
func HarmlessVariable(name, value string) bool {
	literal := WithoutReferences(value)
	if literal != value && slices.Contains([]string{"", "Bearer", "Basic", "token"}, strings.TrimSpace(literal)) {
		return true
	}
	if IsPath(literal) {
		return !Named(name) && HarmlessText(literal)
	}
	// Such a word can stand anywhere in a name, as in TOKEN_FOR_CI. MAX_TOKENS passes because its value is a number.
	mayBeSecret := containsAny(strings.ToLower(name), secretLeads)
	return Harmless(name, literal) && HarmlessCommand(literal) && (!mayBeSecret || IsSwitch(literal) || isNumber(literal))
}

// WithoutReferences removes each $NAME, ${NAME}, {env:NAME} and {file:PATH}. A
// default, as in ${NAME:-value}, stays.
func WithoutReferences(text string) string {
	isNameRune := func(r rune) bool { return r == '_' || isAlphanumeric(r) }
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
