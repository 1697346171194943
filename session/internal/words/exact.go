package words

import "strconv"

// Exact is a string that keeps its bytes in JSON, which would replace those that
// are not UTF-8. Use it for paths and arguments.
type Exact string

// MarshalText escapes as a string in Go's source does, without the quotes.
func (t Exact) MarshalText() ([]byte, error) {
	quoted := strconv.AppendQuote(nil, string(t))
	return quoted[1 : len(quoted)-1], nil
}

// UnmarshalText reverses MarshalText.
func (t *Exact) UnmarshalText(escaped []byte) error {
	text, err := strconv.Unquote(`"` + string(escaped) + `"`)
	*t = Exact(text)
	return err
}
