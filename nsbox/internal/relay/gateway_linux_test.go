package relay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/allowlist"
)

// FuzzGateway reads a request, and sends none.
func FuzzGateway(f *testing.F) {
	request := func(target, host, authorization string) string {
		return "GET " + target + " HTTP/1.1\r\nHost: " + host + "\r\nAuthorization: " + authorization + "\r\n\r\n"
	}
	good, download := request("/", "api.test", "token stand-in"), request("/", "files.test", "token stand-in")
	for _, seed := range []string{
		good, download, request("/", "api.test:8443", "token stand-in"),
		request("/", "api.test", "Basic stand-in"), request("http://other.test/", "api.test", "token stand-in"),
	} {
		f.Add(seed)
	}
	downloads, err := allowlist.ParseHosts([]string{"files.test"})
	if err != nil {
		f.Fatal(err)
	}
	g := Gateway{Key: realKey, Placeholder: "stand-in", Hosts: []string{"api.test"}, Downloads: downloads}
	if sent, _ := passOn(g.gate(New(Config{}).dialer), good); sent == nil || sent.Header.Get("Authorization") != "token "+realKey {
		f.Fatalf("a good request became %v", sent)
	}
	f.Fuzz(func(t *testing.T, text string) {
		sent, to := passOn(g.gate(New(Config{}).dialer), text)
		if sent == nil || strings.Contains(text, realKey) {
			return
		}
		header, dialled := fmt.Sprint(sent.Header), to.String()
		hasKey := strings.Contains(header, realKey) || strings.Contains(header, to.keys[0].key)
		known := dialled == "api.test:443" || dialled == "files.test:443"
		if !known || hasKey && dialled != "api.test:443" || sent.URL.Host+":443" != dialled {
			t.Errorf("%s gets %v", dialled, sent)
		}
	})
}
