package secret

import (
	"slices"
	"strings"
	"sync"
	"unicode"
)

// knownEndings are how the names of harmless settings end, in lower case and without
// punctuation. So "registry" covers @corp:registry and npmRegistryServer.
// The conditions of jj are among them, since a setting that lost its condition would hold everywhere.
const knownEndings = `
	registry registries registryserver index indexes indexurl findlinks url urls mirror mirrorof channel channels channelalias
	source sources replacewith host hosts port protocol proxy noproxy scope scopes
	dir directory folder path paths file files cache home prefix repository store tmp log config rc
	ca cert certs cainfo sslverify constraint constraints requirement
	timeout retries retry factor jobs workers concurrency sockets threads max size age before newer limit ttl delay depth
	version versions python node toolchain target targets platform arch cpu os libc feature features jdk release encoding language country
	level loglevel color progress console format style verbose warnings
	mode strategy policy preference priority resolution prerelease downloads layout linker method link solver type default
	binary build builds only omit include exclude excludes pattern patterns dependencies packages with without deployment frozen
	flags args arg opts options shell editor pager browser wrapper rustc rustdoc runner provider providers backend
	gate priorto behavior scanner verification beforerun whitelist protocols timezone panic vcs goamd goarm gofips gonosumcheck
	name email author license tag access message group profile profiles branch autocrlf clean smudge process
	when repositories workspaces commands hostnames platforms environments
	gem install update goprivate gonosumdb gosumdb goinsecure govcs goexperiment godebug mod tags cc cxx miseenv libs libsuser libssite`

var splitEndings = sync.OnceValue(func() []string { return strings.Fields(knownEndings) })

// knownTables are the tables of TOML files in which the user chooses the names, and the values are versions or commands.
var knownTables = []string{
	"[tools", "[alias", "[profile", "[term", "[settings", "[ui]", "[colors", "[revset", "[template", "[merge-tools", "[git]", "[signing",
	"[snapshot", "[fileset", "[fix", "[remotes",
}

// isKnown reports whether a setting is known to be harmless, by its name or by the form
// of its value. The caller has applied [cleanURLs]. A value may be a list of options, each with a name of its own.
func isKnown(name, value string) bool {
	words := strings.FieldsFunc(strings.ReplaceAll(value, " = ", "="), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`"',[]{}()`, r)
	})
	for _, word := range words {
		inner, rest, assigns := strings.Cut(word, "=")
		switch {
		case assigns && !strings.Contains(inner, "://"):
			if !knownName(inner) && !isKnown(inner, rest) {
				return false
			}
		case !knownName(name) && !plainValue(word):
			return false
		}
	}
	return true
}

func knownName(name string) bool {
	name = strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
	return hasEnding(name, splitEndings()) || name == "id" || strings.HasPrefix(name, "bundlebuild")
}

// plainValue reports whether a word is a switch, a small number, a version or a web address.
func plainValue(word string) bool {
	isNumber := strings.Trim(word, "0123456789.") == "" && (len(word) <= 3 || strings.Contains(word, "."))
	_, address, _ := strings.Cut(word, "+") // as in sparse+https
	isURL := slices.ContainsFunc([]string{word, address}, func(s string) bool { return strings.HasPrefix(s, "https://") || strings.HasPrefix(s, "http://") })
	return isNumber || isURL || IsSwitch(word) || slices.Contains([]string{"null", "none", "never", "always", "auto", "---"}, strings.ToLower(word))
}

// splitSetting returns the name and the value of a statement. An item of a list has no name.
func splitSetting(statement string) (name, value string) {
	statement = strings.TrimPrefix(strings.TrimSpace(strings.TrimPrefix(statement, "\ufeff")), "- ")
	if !strings.Contains(statement, "\n") {
		statement, _ = splitComment(statement)
	}
	end := strings.IndexAny(statement, "= \t(")
	switch {
	case end >= 0 && !plainValue(statement[:end]):
		return statement[:end], strings.TrimLeft(statement[end:], "= \t")
	case strings.HasSuffix(statement, ":"):
		return statement, ""
	}
	return "", statement
}
