package envfile

import (
	"slices"
	"strings"
	"testing"
)

const key = "Zx81kQ0pLm77"

func TestMask(t *testing.T) {
	const p = Placeholder
	for text, want := range map[string]string{
		"export A=1 # one\r\nKEY = '" + key + "'\r\n":            "export A=1\nKEY=" + p,
		"\ufeffA=\"My App\"\nB=" + key:                           "A=\"My App\"\nB=" + p,
		"\xff\xfeA\x00=\x001\x00\n\x00K\x00E\x00Y\x00=\x00a\x00": "A=1\nKEY=" + p,
		"A=1 # was " + key:                                       "A=1",
		"# OLD_KEY=abc\nA=1":                                     "A=1",
		"# password: swordfish\nA=1":                             "A=1",
		"# https://me:pw@example.com\nA=1":                       "A=1",
		"PEM=\"-----\nx=y\n" + key + "\"\nA=1":                   "PEM=" + p + "\nA=1",
		"PEM=-----BEGIN\n" + key + "=\n" + key + "==\nA=1":       "PEM=-----BEGIN\nA=1",
		"B='" + key + "\nA=1":                                    "B=" + p + "\nA=1",
		"B: " + key + "\n" + key + "\nA=1":                       "A=1",
		"B=x#" + key:                                             "B=" + p,
		"B='http://a,\nhttp://b' # " + key:                       "B=http://masked-by-nsbox.invalid/0",
		"db.password=abc":                                        "db.password=" + p,
		"DB=postgres://me:pw@db.example.com/app":                 "DB=postgres://masked:masked@masked-by-nsbox.invalid/0",
		"B=${A:-" + key + "}\nC=http://${HOST}:${PORT}/api":      "B=" + p + "\nC=http://${HOST}:${PORT}/api",
	} {
		if f := mask([]byte(text), false); !f.Secret || f.Masked != Header+want+"\n" {
			t.Errorf("mask(%q) = %v, %q; want %q", text, f.Secret, f.Masked, want)
		}
	}
}

func TestNothingToMask(t *testing.T) {
	for _, text := range []string{
		"", "\ufeff\r\n  \r\nA=1\r\n", "API_KEY=\nTOKEN=''", "#### Don't put secrets here (see https://example.com/docs).\n# PORT=80\nPORT=3000 # the usual one",
	} {
		if mask([]byte(text), false).Secret {
			t.Errorf("%q is taken for a secret", text)
		}
	}
}

func TestOnlyAScriptNamesVariablesWithoutBraces(t *testing.T) {
	const text = "export PATH=$PWD/bin:$JAVA17_HOME/bin:${PATH}"
	if mask([]byte(text), true).Secret || !mask([]byte(text), false).Secret || !mask([]byte("A=x$QK7M2PZ"), true).Secret {
		t.Error("a variable counts as a secret, or a password as a variable")
	}
}

func TestPorts(t *testing.T) {
	const text = `PORT=1
A=postgres://me:pw@localhost/app
B=redis://127.0.0.1:2,[::1]:3
DB_HOST=localhost
DB_PORT=4
FAR_HOST=example.com
FAR_PORT=5
C=http://example.com:6
SUPPORT=7`
	if got := mask([]byte(text), false).Ports; !slices.Equal(got, []int{2, 3, 4, 5432}) {
		t.Errorf("got %v", got)
	}
}

// Wherever a key stands in a value, a comment or a line of its own, the copy lacks it.
func FuzzMask(f *testing.F) {
	f.Add("A=1\nexport B='", "'\n# c")
	f.Add("# ", "\r\nC=http://localhost:80/")
	f.Fuzz(func(t *testing.T, before, after string) {
		const key = "Zx81$kQ0pLm77^"
		for _, isScript := range []bool{false, true} {
			if got := mask([]byte(before+key+after), isScript); !got.Secret || strings.Contains(got.Masked, key) {
				t.Fatalf("got %v, %q", got.Secret, got.Masked)
			}
		}
	})
}
