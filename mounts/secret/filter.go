package secret

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// WithoutCredentials returns the settings of a package manager's file that are known
// to be harmless. Package mounts exports it, and states the contract.
func WithoutCredentials(name, text string) string {
	if strings.Contains(text, "\x00") {
		return "" // UTF-16, in which no word would be found
	}
	extension := path.Ext(name)
	if extension == ".xml" && strings.Contains(text, "<") {
		return filterXML(text)
	}
	yaml := slices.Contains([]string{".yml", ".yaml", ".condarc", ".gemrc"}, extension)
	nests := yaml || extension == ".toml" || extension == ".site" || strings.HasPrefix(strings.TrimSpace(text), "{")

	// A program has no list of settings, so only what looks like a credential is taken from it.
	isProgram := path.Base(name) == "Rprofile.site" || path.Base(name) == "activate"
	var out strings.Builder
	inSecretTable, inKnownTable, droppedIndent := false, false, -1
	lastName := "" // the setting that the items of a list belong to
	for text != "" {
		statement := text[:statementEnd(text, nests)]
		text = text[len(statement):]
		start := strings.TrimLeft(statement, " \t\ufeff")
		indent := len(statement) - len(start)
		// YAML and Python's INI continue a value on lines that are indented further.
		if droppedIndent >= 0 && (indent > droppedIndent || strings.TrimSpace(start) == "") {
			continue
		}
		droppedIndent = -1
		statement = cleanURLs(statement)
		if extension == ".toml" {
			statement = cleanInlineTables(statement)
		}
		secret := isSecret(statement)
		switch key, value := splitSetting(statement); {
		case strings.HasPrefix(start, "["):
			inSecretTable = secret
			header := strings.Replace(start, "[--scope.", "[", 1) // jj's tables under a condition
			inKnownTable = slices.ContainsFunc(knownTables, func(table string) bool { return strings.HasPrefix(header, table) })
		case !inKnownTable && !isProgram:
			lastName = cmp.Or(key, lastName)
			secret = secret || !isKnown(lastName, value)
		}
		switch key, _, isPair := strings.Cut(statement, ": "); {
		case inSecretTable:
		case !secret:
			out.WriteString(statement)
		case strings.HasPrefix(start, "#") || strings.HasPrefix(start, ";"):
		case strings.HasPrefix(start, "{"):
			out.WriteString("{}\n")
		case yaml && isPair && allRuns(key, shape.isNoKey):
			out.WriteString(key + ": \"\"\n") // its parent must stay a mapping
			fallthrough
		default:
			droppedIndent = indent
		}
	}
	return out.String()
}

// isSecret reports whether a statement has a credential, even in a comment or under a known name.
// The caller has applied [cleanURLs].
func isSecret(statement string) bool {
	const url = "\x00"
	statement = mapURLs(statement, func(string) string { return url })
	name, value := statement, ""
	if at := strings.IndexAny(statement, "= "); at > 0 {
		name, value = statement[:at], strings.Trim(statement[at:], "= \t\r\n\"'")
	}
	// The name may be a scope such as @compass, which is no password.
	isPlain := value == url || value == "true" || value == "false"
	if isPlain && !strings.Contains(name, "://") && allRuns(name, shape.isNoKey) {
		return false
	}
	setsVariables := name == "env" || strings.HasPrefix(name, "env.")
	isCertificate := strings.Contains(value, "BEGIN CERTIFICATE")
	return setsVariables || HoldsCredential(statement) || strings.Contains(statement, "PRIVATE KEY") || !isCertificate && !allRuns(statement, shape.isNoKey)
}
