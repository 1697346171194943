package nsbox

import (
	"strings"
	"testing"
)

func FuzzPortAfter(f *testing.F) {
	for text, want := range map[string]int{
		"curl\x00http://me:pw@A.test:8088/x": 8088, "URL=a.test:5432": 5432, "https://a.test/ a.test:1": 0,
		"data.test:1 a.test.org:2 a.test:3": 3, "a.test:99999": 0, "git@a.test:me/repo": 0,
	} {
		if got, found := portAfter("a.test", text); got != want || !found {
			f.Errorf("%q: got %d, %v; want %d", text, got, found, want)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		port, found := portAfter("a.test", text)
		if port < 0 || port > 65535 || found && !strings.Contains(strings.ToLower(text), "a.test") {
			t.Errorf("got %d, %v", port, found)
		}
	})
}
