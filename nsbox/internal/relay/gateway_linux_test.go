package relay

import (
	"bufio"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/allowlist"
)

// FuzzGateway reads the requests of one connection, and sends none.
func FuzzGateway(f *testing.F) {
	request := func(target, host, authorization string) string {
		return "GET " + target + " HTTP/1.1\r\nHost: " + host + "\r\nAuthorization: " + authorization + "\r\n\r\n"
	}
	good, download := request("/", "api.test", "token stand-in"), request("/", "files.test", "token stand-in")
	for _, seed := range []string{
		good + good, good + download, download + good, request("/", "api.test:8443", "token stand-in"),
		request("/", "api.test", "Basic stand-in"), request("http://other.test/", "api.test", "token stand-in"),
	} {
		f.Add(seed)
	}
	downloads, err := allowlist.ParseHosts([]string{"files.test"})
	if err != nil {
		f.Fatal(err)
	}
	g := Gateway{Key: realKey, Placeholder: "stand-in", Hosts: []string{"api.test"}, Downloads: downloads}
	f.Fuzz(func(t *testing.T, text string) {
		s, in, dialled := New(Config{}).gatewayServer(g), bufio.NewReader(strings.NewReader(text)), ""
		for {
			req, refusal := s.readRequest(in)
			if req == nil {
				if text == good+good && refusal != "" {
					t.Errorf("refused: %s", refusal)
				}
				return
			}
			if dialled == "" {
				dialled = s.String()
			}
			sent := string(req.Bytes())
			hasKey := strings.Contains(sent, realKey) || strings.Contains(sent, s.distinct[0].key)
			known := dialled == "api.test:443" || dialled == "files.test:443"
			if !known || hasKey && dialled != "api.test:443" || req.Header.Values("Host")[0]+":443" != dialled {
				t.Errorf("%s gets %q", dialled, sent)
			}
		}
	})
}
