package profile

import (
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestManualHasEveryKey(t *testing.T) {
	page, err := os.ReadFile("../../../docs/profiles.md")
	if err != nil {
		t.Fatal(err)
	}
	// The page writes a part that the profile chooses as NAME or "FILE".
	chosen := regexp.MustCompile(`"[^"]*"|[A-Z]+`)
	listed := map[string]bool{"amend": true} // it is in a sentence, and in no table
	for _, cell := range regexp.MustCompile("(?m)^\\| `[^|]*").FindAllString(string(page), -1) {
		table := ""
		for _, match := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cell, -1) {
			name := chosen.ReplaceAllString(match[1], "*")
			if strings.HasPrefix(name, ".") {
				name = table + name
			} else {
				table = name[:max(0, strings.LastIndexByte(name, '.'))]
			}
			listed[name] = true
		}
	}
	for _, k := range new(Profile).keys() {
		before := len(listed)
		maps.DeleteFunc(listed, func(name string, _ bool) bool { // a last * stands for a table's own keys
			return name == k.name || strings.HasSuffix(k.name, "*") && strings.HasPrefix(name, strings.TrimSuffix(k.name, "*"))
		})
		if len(listed) == before {
			t.Errorf("docs/profiles.md lacks %s", k.name)
		}
	}
	for name := range listed {
		t.Errorf("docs/profiles.md has %s, which is no key", name)
	}
}
