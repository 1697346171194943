package guest

import (
	"strings"
	"testing"
)

func FuzzPasteRequest(f *testing.F) {
	want := map[string]string{
		"xclip -selection clipboard -t TARGETS -o": "", "xclip -sel c -o -t image/png": "image/png", "xclip -t image/png -o": "refused",
		"xclip -selection clipboard -t image/png": "refused", "wl-paste --no-newline --type=image/png": "image/png",
		"wl-paste -l": "", "wl-paste": "refused", "wl-paste -t": "refused", "wl-paste -p -t image/png": "refused",
	}
	for line := range want {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split(line, " ")
		kind, err := pasteRequest(words[0], words[1:])
		if kind != "" && !strings.HasPrefix(kind, "image/") {
			t.Errorf("%q asks for %q", line, kind)
		}
		if err != nil {
			kind = "refused"
		}
		if known, ok := want[line]; ok && kind != known {
			t.Errorf("%q gives %q, want %q", line, kind, known)
		}
	})
}
