//go:build linux

package network

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestRefusalsAreListed(t *testing.T) {
	w := online(t, site)
	for _, target := range []string{other, allowed + ":8080"} {
		script := "curl -fs http://" + target + " || curl -fs http://" + target
		refused := w.Box(script, "--allow-host", allowed).Fails("--allow-host " + target)
		if strings.Count(refused.Stderr, "--allow-host") != 1 {
			t.Errorf("want one option from %v", refused)
		}
		w.Box(script, "--allow-host", allowed, "--allow-host", target).Prints(target + " HTTP/1.1").Quiet()
	}
}

func TestFailureOfAnAllowedHostIsExplained(t *testing.T) {
	w := online(t, site)
	serveProxy(t)
	w.Setenv("HTTPS_PROXY", "http://me:wrong@127.0.0.1:3128")
	w.Box("curl -fs https://"+allowed, "--allow-host", allowed).Fails(allowed, "407").Omits("wrong")
}

func TestFloodIsReportedBriefly(t *testing.T) {
	rig.Need(t, "getent")
	flood := online(t, site).Box("getent hosts n{1..1100}.example.net n{1..1100}.example.org >/dev/null", "--allow-host", "*.example.org")
	flood.Fails("--allow-host n1.example.net", "more than 1024 names")
	if len(flood.Stderr) > 8<<10 {
		t.Errorf("the report has %d bytes", len(flood.Stderr))
	}
}

func TestConnectionLog(t *testing.T) {
	w := online(t, site)
	w.Box("curl -fs https://"+allowed+" https://"+other, "--allow-host", allowed).Fails("--allow-host " + other)
	w.Box("curl -fs http://"+api, "--allow-host", api).OK()
	logs, err := filepath.Glob(w.Path("~/.local/state/nsbox/events/*.jsonl"))
	if err != nil || len(logs) != 2 {
		t.Fatalf("the logs of two sessions are %q (%v)", logs, err)
	}
	w.Sh("cat ~/.local/state/nsbox/events/*.jsonl").OK().Says(`"connected","subject":"`+allowed+":443", "refused "+other, `"connected","subject":"`+api+":80")
	w.Box("cat '"+logs[0]+"'", "--allow-host", api).Fails("No such file")
}

func TestWhy(t *testing.T) {
	w := rig.New(t)
	why := func(subject string) rig.Result {
		return w.Nsbox("why", "--allow-host", "*.example.com", "--allow-host", "@npm", "--host-port", "5432", subject).OK()
	}
	why(allowed).Says("reachable", "*.example.com").Omits("not reachable")
	why("https://registry.npmjs.org/x").Says("reachable", "@npm").Omits("not reachable")
	why("localhost:5432").Says("reachable", "host-port").Omits("not reachable")
	why("example.org").Says("not reachable", "--allow-host example.org")
	why(allowed+":22").Says("not reachable", "--allow-host "+allowed+":22")
	why("localhost:6379").Says("not reachable", "--host-port 6379")
	w.Nsbox("why", "example.org").OK().Says("reachable").Omits("not reachable")
}

func TestBadOptions(t *testing.T) {
	w := rig.New(t)
	for options, want := range map[string]string{
		"--allow-host https://example.com":            "URL",
		"--allow-host @nmp":                           "@npm",
		"--allow-host example.com --net none":         "--net",
		"--net allow --publish 70000":                 "65535",
		"--net allow --publish 3000 --host-port 3000": "both",
	} {
		w.Box("touch ran", strings.Fields(options)...).Exits(125).Says(want)
	}
	w.Setenv("HTTPS_PROXY", "socks4://me:hunter2@127.0.0.1:1080")
	w.Box("touch ran", "--net", "allow").Exits(125).Says("HTTPS_PROXY").Omits("hunter2")
	if w.Exists("ran") {
		t.Error("the command ran")
	}
}
