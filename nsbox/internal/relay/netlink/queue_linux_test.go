package netlink

import (
	"slices"
	"testing"
)

func FuzzParseAttempt(f *testing.F) {
	syn := []byte("\x45\x00\x00\x28\x00\x00\x00\x00\x40\x06\x00\x00\x1c\x00\x00\x01\x0b\x00\x00\x07\x9c\x40\x00\x16")
	body := slices.Concat(make([]byte, 4), number(nfqaPacketHdr, 7), attribute(nfqaPayload, syn))
	if a := parseAttempt(body); a.id != 7 || a.From.String() != "28.0.0.1:40000" || a.To.String() != "11.0.0.7:22" {
		f.Fatalf("got %+v", a)
	}
	f.Add(body)
	f.Fuzz(func(t *testing.T, body []byte) {
		if a := parseAttempt(body); a.From.Addr().BitLen() != a.To.Addr().BitLen() {
			t.Errorf("got %+v", a)
		}
	})
}
