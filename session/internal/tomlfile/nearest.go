package tomlfile

import "strings"

// Unknown returns the error for a misspelt name in the field's key. The hint has the nearest of known.
func (f Field) Unknown(name string, known []string) error {
	return f.Errorf("unknown key %q", name).Hint("the nearest is %q", Nearest(name, known))
}

// Nearest returns the one of known that the fewest edits turn name into.
func Nearest(name string, known []string) string {
	name = strings.ToLower(name)
	best, least := "", 0
	for _, candidate := range known {
		if d := distance(name, strings.ToLower(candidate)); best == "" || d < least {
			best, least = candidate, d
		}
	}
	return best
}

// Resembles reports whether name could be a typing mistake for known.
func Resembles(name, known string) bool {
	return distance(strings.ToLower(name), strings.ToLower(known)) <= 2
}

// distance counts insertions and deletions, so a replacement costs two. That
// puts "network" nearer to "net" than to other short names.
func distance(a, b string) int {
	common := make([]int, len(b)+1)
	for i := range len(a) {
		diagonal := 0
		for j := range len(b) {
			next := max(common[j], common[j+1])
			if a[i] == b[j] {
				next = diagonal + 1
			}
			diagonal, common[j+1] = common[j+1], next
		}
	}
	return len(a) + len(b) - 2*common[len(b)]
}
