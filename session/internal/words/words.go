// Package words puts numbers and lists into sentences.
package words

import (
	"fmt"
	"strconv"
	"strings"
)

// Plural returns n and the noun, with an s unless n is 1.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Size writes bytes as an option takes them, rounded up to a whole M.
func Size(bytes int64) string {
	megabytes := (bytes-1)>>20 + 1
	if megabytes%1024 == 0 {
		return fmt.Sprint(megabytes/1024, "G")
	}
	return fmt.Sprint(megabytes, "M")
}

// Some lists the first ten names, and counts the rest.
func Some(names []string) string { return First(10, names) }

// First lists the first n names, and counts the rest.
func First(n int, names []string) string {
	if len(names) > n {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:n], ", "), len(names)-n)
	}
	return strings.Join(names, ", ")
}

// Quoted returns each name in double quotes, with its special characters escaped.
func Quoted(names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return quoted
}
