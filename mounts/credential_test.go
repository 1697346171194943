package mounts

import (
	"slices"
	"strings"
	"testing"
)

var withCredential = []string{
	"//r.test/:_authToken=x", "_auth = eA==", "\tapikey = x", "apiKey\t= x", "smtpPass = x", "extraHeader = Authorization: Basic x",
	`helper = "!f() { echo a ; echo password=x; }; f"`, "index-url = https://u:p@h.test/simple", `[url "https://abc@h.test/"]`,
	"a = ssh://git@h.test https://u:p/q@h.test", "url = ssh://u:p@h.test", "  - https://conda.test/t/abc/main", "[env]", `{"api_key": "x"}`,
	"<password>x</password>", "<!-- <password>x</password> -->", "\ufeffTOKEN=x\r", "# _authToken=x", "; old token: abc", "a = b # password=x",
	"# index-url = https://u:p@h.test", "# url = https://h.test/?token=x",
	`{"apiKey": "x"}`, "api_key: x", "X-Api-Key: x", `"Authorization": "Bearer x"`, `{"auths": {`,
}

var withoutCredential = []string{
	"", "fund=false", "signingkey = ABC", "signingKey=~/.ssh/id.pub", `[url "ssh://git@h.test/"]`, "url = git+ssh://git@h.test:22/a",
	"insteadOf = git@h.test:", "email = a@b.test", "helper = libsecret", "askPass = /usr/bin/ask", "# My token is in the password store.",
	"\ufeff; secrets: see the other file", "name = A # no token", "url = https://h.test # ask a@b.test", "excludesFile = ~/t/ignore",
	"      <password>proxypass</password>", "     | NOTE: give username/password or a key",
}

func TestHoldsCredential(t *testing.T) {
	for want, lines := range map[bool][]string{true: withCredential, false: withoutCredential} {
		for _, line := range lines {
			if HoldsCredential(line) != want || HoldsCredential("[a]\r\n"+line+"\r\nb = c") != want {
				t.Errorf("%q: want %v", line, want)
			}
		}
	}
}

// FuzzHoldsCredential checks that a file is clean once its flagged lines are gone.
func FuzzHoldsCredential(f *testing.F) {
	f.Add(strings.Join(withCredential, "\n"))
	f.Add(strings.Join(withoutCredential, "\n"))
	f.Fuzz(func(t *testing.T, text string) {
		rest := strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text)), HoldsCredential), "")
		if HoldsCredential(rest) || HoldsCredential(text) == (rest == text) {
			t.Fatalf("the lines and the whole disagree; left: %q", rest)
		}
		if !HoldsCredential(text + "\ntoken = x") {
			t.Fatal("the text disguises a token after it")
		}
	})
}
