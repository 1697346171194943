package mounts

import "strings"

// mapURLs replaces each HTTP or SOCKS URL in text.
func mapURLs(text string, replace func(url string) string) string {
	var out strings.Builder
	for {
		at := strings.Index(text, "://")
		if at < 0 {
			return out.String() + text
		}
		start := len(strings.TrimRight(text[:at], "abcdefghijklmnopqrstuvwxyz45"))
		end := len(text)
		if n := strings.IndexAny(text[at:], " \t\r\n\"'<"); n >= 0 {
			end = at + n
		}
		// Go lists its proxies with commas or bars between them.
		for _, separator := range []string{",http", "|http"} {
			if n := strings.Index(text[at:end], separator); n >= 0 {
				end = at + n
			}
		}
		url := text[start:end]
		// A quote in a password would hide the rest of the login from replace.
		rest, _, _ := strings.Cut(text[end:min(end+256, len(text))], "\n")
		rest, _, _ = strings.Cut(rest, "://")
		isWeb := strings.HasPrefix(url, "http") || strings.HasPrefix(url, "socks")
		if isWeb && (!strings.Contains(rest, "@") || strings.Count(url, "/") > 2) {
			url = replace(url)
		}
		out.WriteString(text[:start] + url)
		text = text[end:]
	}
}

// cleanURLs takes the login, the query and all that is no plain word out of each URL.
func cleanURLs(text string) string {
	return mapURLs(text, func(url string) string {
		scheme, rest, _ := strings.Cut(url, "://")
		// A password may hold a slash. An npm scope follows one directly.
		if at := strings.LastIndexByte(strings.ReplaceAll(rest, "/@", "//"), '@'); at >= 0 {
			rest = rest[at+1:]
		}
		rest, _, _ = strings.Cut(rest, "?")
		parts := strings.Split(rest, "/")
		for i := 1; i < len(parts); i++ {
			if parts[i-1] == "t" || !plainSegment(parts[i]) { // conda's /t/TOKEN
				parts[i] = "withheld"
			}
		}
		return scheme + "://" + strings.Join(parts, "/")
	})
}
