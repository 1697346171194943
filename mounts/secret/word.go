package secret

import (
	"slices"
	"strings"
	"unicode"
)

// A shape is what tells a word from a token in a run of ASCII letters and digits. A token is
// longer than a word, and changes between digits, small letters and capitals far more often.
// The methods differ in how much doubt they accept, because the user loses more in some places than in others.
type shape struct {
	length, digits, capitals int

	numbers, capitalRuns int // the runs of digits, and of capitals
	humps                int // the capitals that follow a small letter
	endsInDigit          bool
}

func shapeOf(run string) shape {
	s, last := shape{length: len(run)}, ' '
	for _, r := range run {
		s.digits += count(unicode.IsDigit(r))
		s.capitals += count(unicode.IsUpper(r))
		s.numbers += count(unicode.IsDigit(r) && !unicode.IsDigit(last))
		s.capitalRuns += count(unicode.IsUpper(r) && !unicode.IsUpper(last))
		s.humps += count(unicode.IsUpper(r) && unicode.IsLower(last))
		last = r
	}
	s.endsInDigit = unicode.IsDigit(last)
	return s
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// fitsValue is the strictest test, for the value of a setting. It passes "production", "Berlin", "s3" and "512mb".
func (s shape) fitsValue() bool {
	oneCase := s.capitals == s.length || s.capitals <= 1 && s.humps == 0
	return s.length <= 5 || s.digits == s.length || s.digits == 0 && s.length <= 16 && oneCase
}

// fitsURL is for the path of a registry. It also passes "maven2", "i18n" and "DefaultCollection",
// but not the short groups of a licence key.
func (s shape) fitsURL() bool {
	numberIsLast := s.numbers == 0 || s.numbers == 1 && s.endsInDigit && s.digits <= 4
	isNumeronym := s.length <= 4 && s.length-s.digits == 2 && s.numbers == 1 && s.capitals == 0
	return isNumeronym || s.isShortNumber() || numberIsLast && s.length-s.digits <= 20 && s.capitalRuns <= 3 && s.capitals <= 8
}

// fitsText is the most lenient test, for commands and other free text. It also passes "getElementById" and "utf8proc".
func (s shape) fitsText() bool {
	if s.digits > 0 {
		return s.length <= 7 || s.isShortNumber() || s.length <= 15 && s.numbers == 1 && s.digits <= 4
	}
	return s.length <= 7 || s.length <= 40 && s.humps*4 <= s.length
}

func (s shape) isShortNumber() bool { return s.digits == s.length && s.digits <= maxDigits }

// isNoKey is for what is otherwise known to be harmless. It passes all but a long mixture of letters and digits.
func (s shape) isNoKey() bool { return s.length < 16 || s.digits == 0 || s.digits == s.length }

// allRuns reports whether each run of letters and digits in text passes a test.
func allRuns(text string, test func(shape) bool) bool {
	return !slices.ContainsFunc(runs(text), func(run string) bool { return !test(shapeOf(run)) })
}

// runs returns the runs of ASCII letters and digits in text.
func runs(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !isAlphanumeric(r) })
}

func isAlphanumeric(r rune) bool {
	return r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

func isNumber(value string) bool { return strings.Trim(value, "0123456789") == "" }

func containsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}
