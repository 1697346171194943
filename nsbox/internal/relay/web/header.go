package web

import (
	"bufio"
	"errors"
	"slices"
	"strings"
)

// The limits of a message's head, and of its trailer.
const (
	maxHead   = 64 << 10
	maxFields = 256
)

// A SyntaxError says why bytes were refused. It never quotes them.
type SyntaxError string

func (e SyntaxError) Error() string { return string(e) }

// Field is one line of a header.
type Field struct{ Name, Value string }

// Header holds fields in their order and spelling.
type Header []Field

// Values returns the value of each field called name.
func (h Header) Values(name string) (values []string) {
	for _, f := range h {
		if strings.EqualFold(f.Name, name) {
			values = append(values, f.Value)
		}
	}
	return values
}

// Lists reports whether a field called name has item in its comma-separated list.
func (h Header) Lists(name, item string) bool {
	for _, value := range h.Values(name) {
		for listed := range strings.SplitSeq(value, ",") {
			if strings.EqualFold(strings.TrimSpace(listed), item) {
				return true
			}
		}
	}
	return false
}

// Delete removes the fields with these names.
func (h *Header) Delete(names ...string) {
	*h = slices.DeleteFunc(*h, func(f Field) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(f.Name, name) })
	})
}

// Set leaves one field called name.
func (h *Header) Set(name, value string) {
	h.Delete(name)
	*h = append(*h, Field{name, value})
}

// encode returns firstLine, the fields and the empty line that ends them.
func (h Header) encode(firstLine string) []byte {
	b := append(make([]byte, 0, 512), firstLine...)
	for _, f := range h {
		b = append(append(append(append(b, "\r\n"...), f.Name...), ": "...), f.Value...)
	}
	return append(b, "\r\n\r\n"...)
}

func readHeader(in *bufio.Reader, budget *int) (Header, error) {
	var h Header
	for {
		line, err := readLine(in, budget)
		if line == "" {
			return h, err
		}
		name, value, ok := strings.Cut(line, ":")
		if !ok || !isToken(name) {
			return nil, SyntaxError("malformed HTTP header")
		}
		if len(h) == maxFields {
			return nil, SyntaxError("more than 256 HTTP header fields")
		}
		h = append(h, Field{name, strings.Trim(value, " \t")})
	}
}

// readLine reads a line of text, and subtracts its length from budget.
func readLine(in *bufio.Reader, budget *int) (string, error) {
	var line []byte
	for {
		part, err := in.ReadSlice('\n')
		if *budget -= len(part); *budget < 0 {
			return "", SyntaxError("HTTP header of more than 64 KiB")
		}
		line = append(line, part...)
		if err == nil {
			break
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return "", err
		}
	}
	text := strings.TrimSuffix(string(line[:len(line)-1]), "\r")
	if strings.ContainsFunc(text, func(c rune) bool { return c < ' ' && c != '\t' || c == 127 }) {
		return "", SyntaxError("control character in an HTTP header")
	}
	return text, nil
}

func isToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(c rune) bool {
		return c <= ' ' || c >= 127 || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c)
	})
}
