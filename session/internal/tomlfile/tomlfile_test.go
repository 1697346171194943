package tomlfile

import (
	"reflect"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/mounts/hint"
)

func TestFields(t *testing.T) {
	got, err := Parse([]byte("\ufeffa = 1_0\r\n\r\n[t.'U.v']\r\nb = [\r\n'x', true]\r\nc = {d = \"\\u00e9\"}\r\n"))
	want := []Field{
		{Key: []string{"a"}, Line: 1, Values: []string{"10"}},
		{Key: []string{"t", "U.v"}, Line: 3, Table: true},
		{Key: []string{"t", "U.v", "b"}, Line: 4, Values: []string{"x", "true"}, List: true},
		{Key: []string{"t", "U.v", "c"}, Line: 6, Table: true},
		{Key: []string{"t", "U.v", "c", "d"}, Line: 6, Values: []string{"é"}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1\n\nb = none\nc = 1":          "line 3: none needs quotes\nhint: write \"none\"",
		"a = ro # b\r\n":                    `write "ro"`,
		"a = 1h 30m":                        `write "1h 30m"`,
		"a = 512M":                          `write "512M"`,
		"a = false_":                        `write "false_"`,
		"a = [@npm]":                        `write "@npm"`,
		"a = [\n'x',\n  ~/b,\n]":            "line 3: ~/b needs quotes",
		"a = {b = c}":                       `write "c"`,
		"a = True":                          "true or false, in lower case",
		"a = K=v":                           "line 1: text needs quotes",
		"a = sk-long-secret":                "line 1: text needs quotes",
		"a = \"K=v":                         "this is TOML",
		"[a$b]":                             "this is TOML",
		"a = 1\rb = 2\r":                    "CR alone",
		"a b":                               "this is TOML",
		"a = 1\nb =":                        "line 2: ",
		"a = 1\na = 2":                      `line 2: "a" is already set on line 1`,
		"a =\u00a01":                        "line 1: unexpected character U+00A0",
		"a = “b”":                           "U+201C",
		"[[a]]":                             "array of tables",
		"a = [[1]]":                         "inner brackets",
		`a = "\u0000"`:                      "NUL",
		"\xff\xfea\x00":                     "UTF-16",
		"a = " + strings.Repeat("[", 1<<19): "line 1: ",
		strings.Repeat("a.", 9) + "a = 1":   "over 8 parts",
		strings.Repeat("\n", MaxSize+1):     "larger than 1 MiB",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(hint.Text(err), want) {
			t.Errorf("Parse(%.30q): %v; want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a = 1\n[b.c]\nd = {e = ['f', 2]}\n")
	f.Fuzz(func(t *testing.T, text string) {
		fields, _ := Parse([]byte(text))
		for _, field := range fields {
			single := !field.List && !field.Table
			if len(field.Key) == 0 || field.Line < 1 || field.Line > 1+strings.Count(text, "\n") || single && len(field.Values) != 1 {
				t.Fatalf("bad field %+v", field)
			}
		}
	})
}
