package envfile

import (
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Harmless reports whether a setting is plainly no secret. That is true of an
// empty value, a boolean, a number, a short word, the address of a server, and
// a URL that has no credential or names the loopback. Under a name such as
// API_KEY, dbPassword or auth.token, only an empty value or "null" is harmless.
func Harmless(name, value string) bool {
	switch {
	case value == "", value == "null":
		return true
	case secretName(name):
		return false
	case doubtfulName(name):
		return isSwitchOrCount(value)
	case strings.Contains(value, "://"):
		return !slices.ContainsFunc(strings.Split(value, ","), func(one string) bool { return !harmlessURL(strings.TrimSpace(one)) })
	}
	return plain(value)
}

// What a name ends in says most about its value. So TOKEN_TTL and KEYCLOAK_URL are
// judged by their values.
var (
	secretEndings = []string{"key", "keys", "token", "secret", "secrets", "password", "passwd", "passphrase", "passcode", "pass", "pwd", "pw", "pin", "salt", "pepper", "psk", "credential", "credentials"}
	// With one of these a name may also be a switch or a count, as SKIP_AUTH and PASSWORD_MIN_LENGTH are.
	doubtfulEndings = []string{"auth", "dsn", "cookie", "seed", "signature", "sig", "otp", "pat", "jwt", "bearer", "hash"}
	doubtfulWords   = []string{"secret", "password", "passwd", "passphrase", "credential", "creds", "apikey", "private", "mnemonic", "webhook", "authorization"}
	// A qualifier follows the word that counts, as in API_KEY_OLD.
	qualifiers = []string{"old", "new", "prod", "production", "dev", "test", "live", "staging", "local", "base", "value", "hex", "b", "v", "id"}
)

func secretName(name string) bool { return endsIn(name, secretEndings) }

func doubtfulName(name string) bool {
	has := func(word string) bool { return strings.Contains(strings.ToLower(name), word) }
	return endsIn(name, doubtfulEndings) || slices.ContainsFunc(doubtfulWords, has)
}

func endsIn(name string, endings []string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	for len(words) > 1 && slices.Contains(qualifiers, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	return len(words) > 0 && slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(words[len(words)-1], ending) })
}

func isSwitchOrCount(value string) bool {
	_, err := strconv.ParseUint(value, 10, 8)
	return err == nil || slices.Contains([]string{"true", "false", "yes", "no", "on", "off"}, strings.ToLower(value))
}

const (
	maxPlain  = 80 // bytes in all
	maxWord   = 16 // letters in a row
	maxNumber = 9  // digits in a row; account and card numbers have more
	maxParts  = 8
)

// plain reports whether text is a few short words and numbers, such as
// "development", "us-east-1", "30s", "db.example.com:5432" or "./data/app.db".
func plain(text string) bool {
	parts := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" -_./:,*[]", r) })
	digits := 0
	for _, r := range text {
		if unicode.IsDigit(r) {
			digits++
		}
	}
	if _, err := netip.ParseAddrPort(text); err == nil {
		return true
	} else if _, err := netip.ParseAddr(text); err == nil {
		return true
	}
	return len(text) <= maxPlain && len(parts) <= maxParts && digits <= maxNumber && !slices.ContainsFunc(parts, func(part string) bool { return !plainPart(part) })
}

// numberedWords are the names of drivers and formats that look like a password with a digit.
var numberedWords = []string{"sqlite3", "mysql2", "psycopg2", "pg8000", "python3", "oauth2", "utf8mb4", "base64", "sha256"}

// plainPart reports whether part is a number, a word, or a short mixture such
// as "s3", "utf8" or "512mb". A key mixes cases or digits at greater length.
func plainPart(part string) bool {
	const maxMixture = 5
	if _, err := strconv.ParseUint(part, 10, 64); err == nil || slices.Contains(numberedWords, part) {
		return true
	}
	if strings.ContainsFunc(part, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		return false
	}
	oneCase := part[1:] == strings.ToLower(part[1:]) || part == strings.ToUpper(part)
	return len(part) <= maxMixture || len(part) <= maxWord && oneCase && !strings.ContainsFunc(part, unicode.IsDigit)
}

// harmlessURL lets a URL of the loopback keep its password, since a box reaches
// that server only after the user has agreed. Any other may hide a token in its
// path or query, as a webhook does.
func harmlessURL(text string) bool {
	u, ok := parseURL(text)
	if !ok || u.User != nil && !isLoopback(u.Hostname()) {
		return false
	}
	query, err := url.ParseQuery(u.RawQuery)
	for name, values := range query {
		if !plain(name) || slices.ContainsFunc(values, func(value string) bool { return !Harmless(name, value) }) {
			return false
		}
	}
	return err == nil && plain(u.Host) && plain(u.Path) && plain(u.Fragment)
}

// parseURL also takes a URL whose scheme has a prefix, as in jdbc:postgresql://db/app.
func parseURL(text string) (*url.URL, bool) {
	scheme, rest, ok := strings.Cut(text, "://")
	if !ok || !plain(strings.ReplaceAll(scheme, "+", "-")) {
		return nil, false
	}
	u, err := url.Parse(scheme[strings.LastIndexByte(scheme, ':')+1:] + "://" + rest)
	return u, err == nil
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && (addr.IsLoopback() || addr.IsUnspecified())
}
