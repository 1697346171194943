//go:build linux

package network

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestOneLabelNameUnderMusl(t *testing.T) {
	rig.Need(t, "musl-gcc")
	w := rig.New(t)
	w.Write("lookup.c", "#include <netdb.h>\nint main(int n, char **a) { struct addrinfo *r; return getaddrinfo(a[1], 0, 0, &r) != 0; }")
	w.Sh("musl-gcc -static -o lookup lookup.c").OK()
	w.Box("./lookup db && getent hosts db", "--allow-host", "db:5432").OK().Quiet()
	w.Box("./lookup other", "--allow-host", "db:5432").Fails("--allow-host other")
}

func TestDNSOverTCP(t *testing.T) {
	w := online(t, site)
	w.Box("RES_OPTIONS=use-vc curl -fsS http://"+allowed, "--allow-host", allowed).Prints(allowed + " HTTP/1.1")
	w.Box("RES_OPTIONS=use-vc curl -fsS http://"+other, "--allow-host", allowed).Fails("--allow-host " + other)
}

func TestRequestWithoutHost(t *testing.T) {
	w := online(t, site)
	options := []string{"--allow-host", allowed, "--allow-host", allowed + ":8080"}
	w.Box("curl -fsS -0 -H Host: http://"+allowed+":8080", options...).OK().Says("HTTP/1.0")
	w.Box("curl -fsS -0 -H Host: http://"+allowed, options...).Fails("403")
	w.Box("curl -fsS -0 -H 'Host: "+other+"' http://"+allowed+":8080", options...).Fails("another site")
}

func TestProxyLoginAsPeopleWriteIt(t *testing.T) {
	w := online(t, site)
	serveHTTP(t, "127.0.0.1:3128", func(w http.ResponseWriter, r *http.Request) {
		login, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(r.Header.Get("Proxy-Authorization"), "Basic "))
		fmt.Fprintf(w, "%s\n", login)
	})
	for written, meant := range map[string]string{`CORP\me:pw`: `CORP\me:pw`, `CORP%5Cme:a%40b`: `CORP\me:a@b`, `me@corp:p#/?^ w`: `me@corp:p#/?^ w`} {
		w.Setenv("HTTP_PROXY", "http://"+written+"@127.0.0.1:3128/")
		w.Box("curl -fsS http://"+allowed, "--allow-host", allowed).Prints(meant)
	}
}

func TestAllowedNamesLookPublic(t *testing.T) {
	rig.Need(t, "python3")
	script := `python3 -c 'import ipaddress, socket; print(ipaddress.ip_address(socket.gethostbyname("` + allowed + `")).is_global)'`
	rig.New(t).Box(script, "--allow-host", allowed).Prints("True")
}

func TestClosedConnectionsGiveUpTheirSlots(t *testing.T) {
	w := rig.New(t)
	over := t.Context().Done()
	go rig.ServeTCP(listen(t, "127.0.0.1:7000"), func(conn net.Conn) {
		_, _ = io.WriteString(conn, "hello\n")
		<-over
	})
	w.Box("for i in {1..2100}; do read -r word </dev/tcp/127.0.0.1/7000 || exit; done; echo $word", "--net", "allow", "--host-port", "7000").Prints("hello").Quiet()
}

// pasted returns the options at the end of a failure's only hint.
func pasted(t *testing.T, failure rig.Result) []string {
	t.Helper()
	_, fix, _ := strings.Cut(failure.Stderr, "hint: ")
	at := strings.Index(fix, "--")
	if at < 0 || strings.Contains(fix, "hint: ") {
		t.Fatalf("want one hint with options from %v", failure)
	}
	return append([]string{"--net", "allow"}, strings.Fields(fix[at:])...)
}

func TestHintsWorkWhenPasted(t *testing.T) {
	w := online(t, site)
	serveHTTP(t, "127.0.0.1:5432", site)
	for _, script := range []string{"curl -fs http://" + other + ":8080", "curl -fs http://localhost:5432"} {
		w.Box(script, pasted(t, w.Box(script, "--net", "allow").Fails("refused"))...).OK().Says("HTTP/1.1").Quiet()
	}
	w.Box("! curl -fs http://localhost:5433", "--net", "allow").OK().Quiet() // no option would help
}

func TestLoopbackBaseURL(t *testing.T) {
	w := online(t, site)
	serveHTTP(t, "127.0.0.1:4000", site)
	w.Write("~/bin/claude", "#!/bin/sh\nexec curl -fs $ANTHROPIC_BASE_URL")
	w.Sh("chmod +x ~/bin/claude").OK()
	w.AddPath(w.Path("~/bin"))
	w.Setenv("ANTHROPIC_BASE_URL", "http://localhost:4000")
	options := pasted(t, w.Nsbox("--net", "allow", "claude").Exits(125).Says("ANTHROPIC_BASE_URL"))
	w.Nsbox(append(options, "claude")...).OK().Says("localhost:4000")
}

func TestMovedPort(t *testing.T) {
	w := rig.New(t)
	w.Box("true", "--net", "host", "--publish", "4000:3000").Exits(125).Says("--net public")
	w.Box("true", "--net", "allow", "--publish", "4000:").Exits(125).Says("HOST:BOX")
	w.Write("~/.config/nsbox/config.toml", `publish = [3001, "4002:3002"]`)
	box := startPuppet(w, "--net", "allow", "--publish", "4000:3000")
	for inside, outside := range map[string]string{"3000": "4000", "3001": "3001", "3002": "4002"} {
		box.do("listen", ":"+inside)
		awaitPublished(t, outside)
	}
	if !closed("3000") || !closed("3002") {
		t.Error("a port that was moved is also where it was")
	}
}
