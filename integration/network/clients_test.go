//go:build linux

package network

import (
	"net/http"
	"net/http/cgi"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// Each script fetches $1, and fails unless it gets a page.
var clients = []struct {
	program, script string
	overTLS         string // what it prints there
	refused         string // what it says when it cannot connect
}{
	{"curl", `curl -fsS "$1"`, "HTTP/2.0", "curl: ("},
	{"git", `git clone -q "$1/repo.git" "$(mktemp -d)" && echo cloned`, "cloned", "unable to access"},
	{"node", `node -e 'fetch(process.argv[1]).then(async r => { console.log(await r.text()); process.exitCode = +!r.ok })' "$1"`, "HTTP/1.1", "fetch failed"},
	{"python3", `python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read())' "$1"`, "HTTP/1.1", "urlopen error"},
	{"go", `echo get "$1" | ./puppet`, "HTTP/2.0", "dial tcp"},
}

func TestClients(t *testing.T) {
	rig.Need(t, "git")
	git, err := exec.LookPath("git")
	rig.Check(t, err)
	repos := rig.New(t)
	repos.Sh(`git init -q repo.git; git -C repo.git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first`).OK()
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + repos.Project, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_GLOBAL=" + repos.Write("config", "[safe]\ndirectory = *\n"),
	}}

	for _, client := range clients {
		t.Run(client.program, func(t *testing.T) {
			var requests atomic.Int32
			w := online(t, func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1); strings.HasPrefix(r.URL.Path, "/repo.git") {
					backend.ServeHTTP(w, r)
				} else {
					site(w, r)
				}
			})
			if client.program == "go" {
				installPuppet(w)
			} else {
				rig.Need(t, client.program)
			}
			fetch := func(url string, options ...string) rig.Result {
				return w.Box("set -- '"+url+"'; "+client.script, options...)
			}
			fetch("http://"+allowed, "--allow-host", allowed).OK().Quiet()
			fetch("https://"+allowed, "--allow-host", allowed).OK().Quiet().Says(client.overTLS)

			for _, url := range []string{"https://" + other, "http://" + address, "http://" + allowed + ":8080", "http://127.0.0.1:8080", "http://[::1]"} {
				fetch(url, "--net", "host").OK()
				requests.Store(0)
				fetch(url, "--allow-host", allowed).Fails(client.refused)
				if requests.Load() > 0 {
					t.Errorf("a request for %s arrived", url)
				}
			}
		})
	}
}

func TestRawTCP(t *testing.T) {
	w := online(t, site)
	go rig.ServeTCP(listen(t, ":7000"), say("hello"))
	go rig.ServeTCP(listen(t, ":7001"), say("hello"))
	read := func(target string) string { return "cat </dev/tcp/" + target }

	w.Box(read(allowed+"/7000"), "--allow-host", allowed+":7000").Prints("hello")
	w.Box(read(allowed+"/7000"), "--allow-host", "*.example.com:7000").Prints("hello")
	w.Box(read(address+"/7000"), "--allow-host", address+":7000").Prints("hello")
	w.Box(read(allowed+"/7000"), "--net", "none").Fails("unreachable")
	for target, reason := range map[string]string{
		other + "/7000": "not known", address + "/7000": "unreachable", allowed + "/7001": "refused", "localhost/7000": "refused",
	} {
		w.Box(read(target), "--net", "host").Prints("hello")
		w.Box(read(target), "--allow-host", allowed+":7000").Fails(reason).Omits("hello")
	}
}

func TestAnotherSiteAtAnAllowedAddress(t *testing.T) {
	w := online(t, site)
	for _, scheme := range []string{"http", "https"} {
		script := "curl -fsS --connect-to ::" + allowed + ": " + scheme + "://" + other
		w.Box(script, "--net", "host").OK().Says(other + " HTTP/")
		w.Box(script, "--allow-host", allowed).Fails("another site, " + other).Omits(other + " HTTP/")
	}
}

func TestNamedSet(t *testing.T) {
	w := online(t, site)
	const script = "curl -fsS http://registry.npmjs.org"
	w.Box(script, "--allow-host", "@npm").Prints("registry.npmjs.org HTTP/1.1")
	w.Box(script, "--allow-host", "@pypi").Fails("Could not resolve host")
}

func TestBesideOtherRestrictions(t *testing.T) {
	w := online(t, site)
	w.Box("curl -fsS https://"+allowed, "--allow-host", allowed, "--bin", "curl", "--strict-exec").Prints(allowed + " HTTP/2.0")
	w.Box("curl -fsS https://"+allowed, "--allow-host", allowed, "--ro", "/etc").Prints(allowed + " HTTP/2.0")
}

func TestRootCaller(t *testing.T) {
	env := online(t, site).Env
	w := rig.NewRoot(t)
	w.Env = append(env, w.Env...)
	w.Box("curl -fsS https://"+allowed, "--allow-host", allowed).Prints(allowed + " HTTP/2.0")
	w.Box("curl -fsS https://"+other, "--allow-host", allowed).Fails("Could not resolve host")
}
