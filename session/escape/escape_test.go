package escape

import (
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestExamples(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Text(`é 日本 "a\b" �`), `é 日本 "a\b" �`},
		{Text("\x1b[2J\t\r\n\x7f"), `\x1b[2J\t\r\n\x7f`},
		{Text("\u009b\x9b\u202e\u00a0"), `\u009b\x9b\u202e\u00a0`},
		{Content("\ta\u00a0b\u200d"), "\ta\u00a0b\u200d"},
		{Content("\x1b\r\u009b\xff\u202e"), `\x1b\r\u009b\xff\u202e`},
		{Message("a\nb"), `a\nb`},
		{Message("a\nhint: forged\nhint: one\x1b\ntwo"), `a\nhint: forged` + "\nhint: one" + `\x1b` + "\ntwo"},
	} {
		if c.got != c.want {
			t.Errorf("got %q; want %q", c.got, c.want)
		}
	}
}

func TestJSON(t *testing.T) {
	var out strings.Builder
	if err := JSON(&out, []string{"<é>\u009b\U000e0001"}); err != nil || out.String() != "[\n  \"<é>\\u009b\\udb40\\udc01\"\n]\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

// check holds for any text: no result can drive a terminal, and JSON loses nothing.
func check(t *testing.T, text string) {
	var encoded strings.Builder
	var decoded string
	if err := JSON(&encoded, text); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(encoded.String()), &decoded); err != nil || decoded != string([]rune(text)) {
		t.Fatalf("%q came back from JSON as %q, %v", text, decoded, err)
	}
	cause, fix, _ := strings.Cut(Message(text), "\nhint: ")
	for _, result := range []string{
		Text(text), strings.ReplaceAll(Content(text), "\t", ""), cause, strings.ReplaceAll(fix, "\n", ""), strings.TrimSuffix(encoded.String(), "\n"),
	} {
		obeyed := strings.ContainsFunc(result, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) })
		if obeyed || !utf8.ValidString(result) {
			t.Fatalf("%q gave %q", text, result)
		}
	}
	if !strings.ContainsAny(text, `"\`) {
		if back, err := strconv.Unquote(`"` + Text(text) + `"`); err != nil || back != text {
			t.Fatalf("%q came back from Text as %q, %v", text, back, err)
		}
	}
}

func TestRandomText(t *testing.T) {
	pieces := []string{"a", "é", `"`, `\`, "\t", "\n", "\r", "\x1b", "\x7f", "\xc2", "\x9b", "\u202e", "\u2066", "\ufffd", "\U000e0001", "\nhint: "}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text := ""
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		check(t, text)
	}
}

func FuzzEscape(f *testing.F) {
	f.Add("a\x1b\xc2\x9b\nhint: b\n")
	f.Fuzz(check)
}
