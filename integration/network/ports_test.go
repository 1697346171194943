//go:build linux

package network

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func awaitPublished(t testing.TB, port string) {
	t.Helper()
	rig.Eventually(t, "port "+port, func() bool { return hear("127.0.0.1:"+port) == "box" && hear("[::1]:"+port) == "box" })
}

func closed(port string) bool {
	return strings.Contains(hear("127.0.0.1:"+port), "refused") && strings.Contains(hear("[::1]:"+port), "refused")
}

func TestPortsAppearAndGo(t *testing.T) {
	box := startPuppet(rig.New(t), "--net", "allow")
	for _, at := range []string{"127.0.0.1:3000", "[::1]:3000", ":3000"} {
		box.do("listen", at)
		awaitPublished(t, "3000")
		box.do("close", at)
		rig.Eventually(t, "the port to go", func() bool { return closed("3000") })
	}
	box.do("listen", ":3000")
	awaitPublished(t, "3000")
	if box.end(); !closed("3000") {
		t.Error("a port outlived its box")
	}
}

func TestPublishOption(t *testing.T) {
	w := rig.New(t)
	w.Box("true", "--net", "host", "--publish", "none").Exits(125).Says("--net public")
	none, named := startPuppet(w, "--net", "allow", "--publish", "none"), startPuppet(w, "--net", "allow", "--publish", "3002")
	none.do("listen", ":3000")
	named.do("listen", ":3001")
	// Two rounds of the box that publishes leave the other time for one.
	for range 2 {
		named.do("listen", ":3002")
		awaitPublished(t, "3002")
		named.do("close", ":3002")
		rig.Eventually(t, "the port to go", func() bool { return closed("3002") })
	}
	if !closed("3000") || !closed("3001") {
		t.Error("a port that was not named is published")
	}
}

func TestTakenPortIsReported(t *testing.T) {
	go rig.ServeTCP(listen(t, "127.0.0.1:3000"), say("host"))
	box := startPuppet(rig.New(t), "--net", "allow")
	box.do("listen", ":3000")
	box.do("listen", ":3001")
	awaitPublished(t, "3001")
	if got := hear("127.0.0.1:3000"); got != "host" {
		t.Errorf("the host's port says %q", got)
	}
	if report := box.end(); !strings.Contains(report, "3000") || !strings.Contains(report, "in use") {
		t.Errorf("the report is %q", report)
	}
}

func TestHostPort(t *testing.T) {
	w := rig.New(t)
	go rig.ServeTCP(listen(t, "127.0.0.1:5432"), say("database"))
	go rig.ServeTCP(listen(t, "127.0.0.1:6379"), say("cache"))
	options := []string{"--net", "allow", "--host-port", "5432"}
	w.Box("cat </dev/tcp/localhost/5432", options...).Prints("database").Quiet()
	w.Box("cat </dev/tcp/localhost/6379", "--net", "host").Prints("cache")
	w.Box("cat </dev/tcp/localhost/6379", options...).Fails("Connection refused")
}

func TestBoxListensOnAnAllowedPort(t *testing.T) {
	box := startPuppet(online(t, site), "--allow-host", allowed+":8080")
	box.do("get", "http://"+allowed+":8080")
	box.do("listen", ":8080")
	if got := box.do("get", "http://"+allowed+":8080/again"); got != allowed+":8080 HTTP/1.1" {
		t.Errorf("got %q", got)
	}
}
