package secret

import (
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

// harmless are texts that contain those words and are no secret: names in git's config,
// and the samples in the settings.xml that Maven comes with.
var harmless = []string{
	"signingkey", "sslkey", "askpass", "compass", "bypass", "passport", "libsecret", "secretservice",
	"<password>proxypass</password>", "<password>repopwd</password>",
	"<passphrase>optional; leave empty if not used.</passphrase>",
}

// HoldsCredential guesses, line by line, whether a settings file has a credential in it.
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
