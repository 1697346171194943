package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseChoice(t *testing.T) {
	for line, want := range map[string]string{
		"Y\r\n": "[true true true]", " none ": "[false false false]", "3, 1": "[true false true]",
		"4": "", "0": "", "1-2": "", ",": "", "yes please": "",
	} {
		if got, ok := parseChoice(line, 3); ok != (want != "") || ok && fmt.Sprint(got) != want {
			t.Errorf("%q: got %v, %v", line, got, ok)
		}
	}
}

func FuzzParseChoice(f *testing.F) {
	f.Add("1,2")
	f.Fuzz(func(t *testing.T, line string) {
		if yes, ok := parseChoice(line, 2); ok && yes[0] && !strings.ContainsAny(line, "1yYaA") {
			t.Errorf("%q allows the first", line)
		}
	})
}
