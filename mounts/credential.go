package mounts

import (
	"slices"
	"strings"
)

// secretWords mark a credential anywhere in a setting. "[env" starts mise's
// table of variables.
var secretWords = []string{
	"_auth", "token", "password", "secret", "key=", "key =", `_key"`, "otp=", "[env",
	"apikey", "api_key", "api-key", "accesskey", "access_key", "bearer ", `"auths"`,
}

// secretNames mark a credential in the name of a setting.
var secretNames = []string{"pass", "pwd", ".pw", "_pw", "-pw", "extraheader", "authident"}

// harmless texts contain those words, and are no secret: names in git's config,
// and the samples in the settings.xml that Maven comes with.
var harmless = []string{
	"signingkey", "sslkey", "askpass", "compass", "bypass", "passport", "libsecret", "secretservice",
	"<password>proxypass</password>", "<password>repopwd</password>",
	"<passphrase>optional; leave empty if not used.</passphrase>",
}

// HoldsCredential guesses whether the text of a settings file, such as an npmrc,
// a pip.conf or a git config, has a token, a password or a key in it. In doubt it
// says yes. A comment counts only if it gives such a value.
//
// Each line is judged alone, so text may be a whole file or one line of it.
func HoldsCredential(text string) bool {
	for line := range strings.Lines(strings.ToLower(text)) {
		if !suspect(line) {
			continue // this spares most lines the replacements
		}
		for _, word := range harmless {
			line = strings.ReplaceAll(line, word, "_")
		}
		if suspect(line) {
			return true
		}
	}
	return false
}

func suspect(line string) bool {
	setting, comment := splitComment(line)
	return urlHoldsCredential(line) || settingHoldsCredential(setting) || commentHoldsCredential(comment)
}

// splitComment takes a line that starts with "|" for a part of an XML comment,
// as Maven writes them.
func splitComment(line string) (setting, comment string) {
	line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
	if line == "" || line[0] == '#' || line[0] == ';' || line[0] == '|' {
		return "", line
	}
	// After a quote, the sign may be a part of the value.
	i := strings.IndexAny(line, `#;"'`)
	if i > 0 && (line[i-1:i+1] == " #" || line[i-1:i+1] == " ;") {
		return line[:i], line[i:]
	}
	return line, ""
}

func settingHoldsCredential(setting string) bool {
	name, _, assigns := strings.Cut(setting, "=")
	namesKey := assigns && strings.HasSuffix(strings.TrimSpace(name), "key")
	return namesKey || containsAny(name, secretNames) || containsAny(setting, secretWords)
}

// commentHoldsCredential tells a setting that was commented out, or a note such
// as "old token: abc", from a sentence.
func commentHoldsCredential(comment string) bool {
	if name, value, _ := strings.Cut(comment, "="); value != "" {
		return settingHoldsCredential(name+"=") || containsAny(value, []string{"token=", "password=", "secret=", "key="})
	}
	if name, value, ok := strings.Cut(comment, ": "); ok && !strings.Contains(strings.TrimSpace(value), " ") {
		return containsAny(name, secretWords)
	}
	return false
}

// urlHoldsCredential looks for a login in a URL, and for conda's /t/TOKEN. Over
// HTTP a user name alone is often a token. Over SSH it is not.
func urlHoldsCredential(line string) bool {
	for {
		scheme, rest, ok := strings.Cut(line, "://")
		if !ok {
			return false
		}
		line = rest
		url, _, _ := strings.Cut(rest, "://")
		user, _, hasUser := strings.Cut(url, "@")
		hasUser = hasUser && !strings.Contains(user, " ") // past a space, the URL has ended
		sshUser := strings.HasSuffix(scheme, "ssh") && !strings.Contains(user, ":")
		if hasUser && !sshUser || strings.Contains(url, "/t/") {
			return true
		}
	}
}

func containsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}
