package envfile

import (
	"slices"
	"strings"
	"testing"
)

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		"K=pa$WORD":                     "pa$WORD",
		`K="pa${WORD}$(id)"`:            "pa${WORD}$(id)",
		"export K=v":                    "v",
		" export\tK  =  v w \t":         "v w",
		"\ufeff# note\r\n\r\nK=v\r\n":   "v",
		"# note\rK=v\r":                 "v",
		"K=v # note":                    "v",
		"K=v#w":                         "v#w",
		"K=#w":                          "#w",
		"K= # note":                     "",
		"K=a=b":                         "a=b",
		`K=' a \" # b ' # note`:         ` a \" # b `,
		`K="a \" \\ \n"`:                `a " \ \n`,
		"K=\"one\r\n#two\"\r\n":         "one\n#two",
		"\u00a0K\u00a0=\u00a0'v'\u00a0": "v",
	} {
		vars, err := Parse([]byte(text))
		if err != nil || len(vars) != 1 || vars[0].Name != "K" || vars[0].Value != want {
			t.Errorf("Parse(%q) = %+v, %v; want %q", text, vars, err, want)
		}
	}
}

func TestLines(t *testing.T) {
	got, err := Parse([]byte("\nA='1\n2'\n\nexport=3\nA=4"))
	if want := []Var{{"A", "1\n2", 2}, {"export", "3", 5}, {"A", "4", 6}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestErrorsKeepSecrets(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\nsk-hunter2":                        "line 2: not an assignment",
		"K: hunter2==":                           "line 1: not an assignment",
		"1K=hunter2":                             "line 1: not an assignment",
		"\n\nK='hunter2\nB=2":                    "line 3: the quote is never closed",
		`K="hunter2"x`:                           "line 1: text follows",
		"K=“hunter2”":                            "line 1: the value starts with a typographic",
		"\xff\xfeK\x00=\x00hunter2":              "UTF-16",
		"K=hunter2" + strings.Repeat(" ", 1<<20): "larger than 1 MiB",
	} {
		_, err := Parse([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%.30q): %v; want %q", text, err, want)
		}
	}
}

// Whatever parses must come back the same when written out in quotes.
func FuzzParse(f *testing.F) {
	f.Add("export A = 'b' # c\r\nD=\"e\\\"\nf\"\nG=h #i")
	f.Fuzz(func(t *testing.T, text string) {
		vars, _ := Parse([]byte(text))
		for _, v := range vars {
			again, err := Parse([]byte(v.Name + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(v.Value) + `"`))
			if err != nil || len(again) != 1 || again[0].Name != v.Name || again[0].Value != v.Value {
				t.Fatalf("%+v came back as %+v, %v", v, again, err)
			}
		}
	})
}
