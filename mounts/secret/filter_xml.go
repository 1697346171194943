package secret

import "strings"

// filterXML is [WithoutCredentials] for Maven's settings. Whatever is not closed
// runs to the end of the text.
func filterXML(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	element := "" // the one that was opened last
	for text != "" {
		piece, keep := "", false
		switch {
		case strings.HasPrefix(text, "<!--"):
			piece = through(text, "-->")
			keep = !HoldsCredential(piece)
		case strings.HasPrefix(text, "<![CDATA["):
			piece = through(text, "]]>")
			keep = !isSecret(cleanURLs(piece)) && knownName(element)
		case text[0] == '<':
			piece = through(text, ">")
			name, _, _ := strings.Cut(strings.Trim(piece, "<>\t\r\n "), " ")
			// A server is nothing but a login, which can be any HTTP header.
			keep = name != "server" && !isSecret(cleanURLs(piece)) && !HoldsCredential(name+"=")
			if content, _, _ := strings.Cut(text[len(piece):], "<"); !strings.HasPrefix(name, "/") && !strings.HasSuffix(piece, "/>") {
				element, keep = name, keep && isKnown(name, content)
			}
			if !keep && !strings.HasSuffix(piece, "/>") {
				piece = through(text, "</"+name+">")
			}
		default:
			piece, _, _ = strings.Cut(text, "<")
			keep = strings.TrimSpace(piece) == "" || !isSecret(cleanURLs(piece)) && isKnown(element, piece)
		}
		text = text[len(piece):]
		if keep {
			out.WriteString(cleanURLs(piece))
		}
	}
	return out.String()
}

// through returns text up to the end of the first mark in it.
func through(text, mark string) string {
	if at := strings.Index(text, mark); at >= 0 {
		return text[:at+len(mark)]
	}
	return text
}
