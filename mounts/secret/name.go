package secret

import (
	"slices"
	"strings"
	"unicode"
)

// The last word of a name says what its value is. So API_TOKEN names a secret, and TOKEN_TTL does not.
var (
	secretEndings = []string{"key", "keys", "token", "secret", "secrets", "password", "passwd", "passphrase", "passcode", "pass", "pwd", "pw", "pin", "salt", "pepper", "psk", "credential", "credentials"}
	// With one of these a name may also be a switch or a count, as SKIP_AUTH and PASSWORD_MIN_LENGTH are.
	doubtfulEndings = []string{"auth", "dsn", "cookie", "seed", "signature", "sig", "otp", "pat", "jwt", "bearer", "hash"}
	doubtfulWords   = []string{"secret", "password", "passwd", "passphrase", "credential", "creds", "apikey", "private", "mnemonic", "webhook", "authorization"}
	// A qualifier follows the word that counts, as in API_KEY_OLD.
	qualifiers = []string{"old", "new", "prod", "production", "dev", "test", "live", "staging", "local", "base", "value", "hex", "b", "v", "id"}
)

// Named reports whether a name says that its value may be a secret.
func Named(name string) bool { return NamesKey(name) || doubtfulName(name) }

// NamesKey reports whether a name leaves no doubt of that, as API_KEY and dbPassword do.
func NamesKey(name string) bool { return endsIn(name, secretEndings) }

func doubtfulName(name string) bool {
	return endsIn(name, doubtfulEndings) || containsAny(strings.ToLower(name), doubtfulWords)
}

func endsIn(name string, endings []string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	for len(words) > 1 && slices.Contains(qualifiers, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	return len(words) > 0 && hasEnding(words[len(words)-1], endings)
}

func hasEnding(word string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(word, ending) })
}

// NamedInCommand is [Named] without two endings that are everyday words in a command,
// as in --exit-code and hash=$1.
func NamedInCommand(name string) bool {
	name = strings.ToLower(strings.TrimSuffix(name, ":"))
	return Named(name) && !strings.HasSuffix(name, "code") && !strings.HasSuffix(name, "hash")
}
