package tomlfile

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/nsbox/nsbox/mounts/hint"
)

// TooLarge returns the error for a file of more than [MaxSize] bytes.
func TooLarge() error {
	return hint.Errorf("the file is larger than 1 MiB").Hint("check that it is the right file")
}

// syntaxError names the common mistakes, which the parser's own words do not.
func syntaxError(data []byte, err *unstable.ParserError) error {
	text, offset := string(data), offsetOf(data, err)
	at := Field{Line: 1 + strings.Count(text[:offset], "\n")}
	if c, size := utf8.DecodeRuneInString(text[offset:]); size > 1 {
		return at.Errorf("unexpected character %#U", c).Hint("retype it; pasted text often has curly quotes or no-break spaces")
	}
	if strings.Contains(text, "\r") && !strings.Contains(text, "\n") {
		return hint.Errorf("the lines end in CR alone").Hint("save the file with LF or CRLF")
	}
	switch value := bareValue(text, offset); {
	case value == "":
		return at.Errorf("%w", err).Hint(`this is TOML in UTF-8: key = "text", key = true or key = ["a", "b"]`)
	case slices.Contains([]string{"true", "false", "yes", "no", "on", "off"}, strings.ToLower(value)):
		return at.Errorf("%s is not a value in TOML", value).Hint("write true or false, in lower case")
	case len(value) > 8 || strings.Contains(value, "="): // it may be a key, so it is not repeated
		return at.Errorf("text needs quotes").Hint(`write key = "text", or key = ["a", "b"]`)
	default:
		return at.Errorf("%s needs quotes", value).Hint("write %q", value)
	}
}

// offsetOf returns where in data the parser failed. The error's highlight is a part of
// data, so the difference of their capacities is its offset.
func offsetOf(data []byte, err *unstable.ParserError) int {
	return min(max(cap(data)-cap(err.Highlight), 0), len(data))
}

// bareValue returns the value without quotes that offset is in, if there is one.
func bareValue(text string, offset int) string {
	start := strings.LastIndexAny(text[:offset], "=[,\n") + 1
	value := text[start:]
	if end := strings.IndexAny(value, ",]}#\n"); end >= 0 {
		value = value[:end]
	}
	before := strings.TrimSpace(text[:start])
	line := before[strings.LastIndexByte(before, '\n')+1:]
	followsKey := strings.HasSuffix(line, "=") && text[start-1] == '='
	inList := strings.HasSuffix(line, ",") || strings.HasSuffix(line, "[") && strings.Contains(line, "=")
	inQuotes := strings.Count(line, `"`)%2 == 1 || strings.Count(line, "'")%2 == 1
	isValue := followsKey || inList
	if !isValue || inQuotes || strings.ContainsAny(value, `"'`) {
		return ""
	}
	return strings.TrimSpace(value)
}
