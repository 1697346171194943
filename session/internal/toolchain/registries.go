package toolchain

import (
	"slices"
	"strings"
	"unicode"
)

// registryWords are in the names of the settings that say where packages come from.
var registryWords = []string{"registry", "registries", "index", "mirror", "source", "channel", "proxy", "find-links", "find_links", "sumdb"}

// Registries returns the servers that a package manager's settings, or one NAME=VALUE,
// fetch from or through: URLs, and HOST:PORT for a proxy. It reads INI, TOML, YAML and
// XML alike. A URL counts if the name before it, or its section, speaks of such a server.
func Registries(text string) (servers []string) {
	isSource := func(name string) bool {
		return slices.ContainsFunc(registryWords, func(word string) bool { return strings.Contains(name, word) })
	}
	var section, name, proxyHost, proxyPort string
	for line := range strings.Lines(withoutXMLComments(strings.TrimPrefix(text, "\ufeff"))) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if line[0] == '[' && !strings.Contains(line, "://") {
			section, name = strings.ToLower(line), ""
			continue
		}
		line, _, _ = strings.Cut(line, " #")
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t\"'=,|<>{}", r) }) {
			_, port, hasColon := strings.Cut(word, ":")
			switch {
			case strings.Contains(word, "://"):
				if isSource(section) || isSource(name) || name == "url" {
					servers = append(servers, strings.TrimLeft(strings.TrimSuffix(word, "]"), "["))
				}
			case strings.HasSuffix(name, "proxy") && hasColon && port != "":
				servers, name = append(servers, word), ""
			// Maven and Java give a proxy's host and port a setting each.
			case name == "host" || strings.HasSuffix(name, ".proxyhost"):
				proxyHost, name = word, ""
			case name == "port" || strings.HasSuffix(name, ".proxyport"):
				proxyPort, name = word, ""
			case word != "direct" && strings.ContainsFunc(word, unicode.IsLetter):
				name = strings.ToLower(word)
			}
			if proxyHost != "" && proxyPort != "" {
				servers, proxyHost, proxyPort = append(servers, proxyHost+":"+proxyPort), "", ""
			}
		}
	}
	return servers
}

func withoutXMLComments(text string) string {
	var kept strings.Builder
	for text != "" {
		before, comment, _ := strings.Cut(text, "<!--")
		kept.WriteString(before)
		_, text, _ = strings.Cut(comment, "-->")
	}
	return kept.String()
}
