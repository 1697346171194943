//go:build linux

package public

import (
	"archive/zip"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestGrants(t *testing.T) {
	n := online(t)
	box := n.Background()
	for host, grant := range map[string]string{
		"db:8080": "db:8080", "db.corp.example.com": "db.corp.example.com", "192.168.0.7:8080": "192.168.0.7:8080",
		"[" + lan6 + "]": lan6, own4: own4, "localhost:8080": "--host-port=8080",
	} {
		box.Exec(get(host)).Exits(7)
		n.Nsbox("allow", grant).OK()
		box.Exec(get(host)).Prints("site " + host)
	}
	// A grant opens no other port, no other name, and no other site at that address.
	box.Exec(get("192.168.0.7")).Exits(7)
	box.Exec(get(lan4)).Exits(7)
	box.Exec(get("db:8080") + " -H 'Host: admin'").Fails("curl").Omits("site admin")
	box.Exec(get("www.example.com")).OK()
}

func TestHintWorksWhenPasted(t *testing.T) {
	sameOnEveryKernel(t)
	n := online(t)
	script := get("www.example.com") + "; " + get("db:8080")
	_, options, _ := strings.Cut(n.Box(script).Exits(7).Stderr, "allow what you trust: ")
	n.Box(script, strings.Fields(options)...).Prints("site www.example.com\nsite db:8080").Quiet()
	n.Box(get("www.example.com"), "--allow-host", "db:8080").Fails("Could not resolve")
	n.Box(get("db.corp.example.com"), "--net", "public", "--allow-host", "*.example.com").Exits(7)
}

func TestWhy(t *testing.T) {
	sameOnEveryKernel(t)
	n := online(t)
	n.Nsbox("why", "www.example.com:22").OK().Says("reachable").Omits("not reachable")
	n.Nsbox("why", own4).OK().Says("not reachable")
	n.Nsbox("why", "db:8080").OK().Says("not reachable", lan4, "--net public --allow-host db:8080")
	n.Nsbox("why", "localhost:5432").OK().Says("not reachable", "--host-port 5432").Omits("--net allow")
	n.Box("/.nsbox/bin/nsbox why db:8080; cat /.nsbox/README.md").OK().Says("not reachable", "nsbox allow", "no private address")
}

func TestLoopbackNameIsTheBoxsOwn(t *testing.T) {
	sameOnEveryKernel(t)
	n := online(t)
	box := n.Background()
	box.Exec("getent ahostsv4 app.local").OK().Says("127.0.0.1")
	box.Exec(get("app.local:8080")).Exits(7)
	n.Nsbox("allow", "app.local:8080").OK()
	box.Exec(get("app.local:8080")).Prints("site app.local:8080")
	box.Exec(get("localhost:8080")).Exits(7)
}

func TestOwnHostsFileStays(t *testing.T) {
	sameOnEveryKernel(t)
	n := online(t)
	n.Box(get("mine.test"), "--ro", n.Write("~/hosts", server4+" mine.test\n")+":/etc/hosts").Prints("site mine.test")
}

func TestRefusalOnIPv6LoopbackIsARequest(t *testing.T) {
	w := rig.New(t)
	listenOnHost(t, "[::1]:5432")
	w.Box(": </dev/tcp/::1/5432").Fails("--host-port 5432")
}

func TestDevServers(t *testing.T) {
	rig.Need(t, "python3")
	n := online(t)
	shows := func(at, text string) bool { return n.Sh(get(at+"/page")).Stdout == text }
	serve := func(text string, options ...string) *rig.Background {
		n.Write(text+"/page", text)
		return n.BackgroundOf(rig.Binary, "python3 -m http.server -d "+text+" 3000 >/dev/null 2>&1 &", options...)
	}
	first := serve("first")
	rig.Eventually(t, "the first server", func() bool { return shows("127.0.0.1:3000", "first") && shows("[::1]:3000", "first") })
	n.Sh(get(own4 + ":3000")).Exits(7)
	// The box's server must not answer for other machines.
	first.Exec(get(lan4 + ":3000")).Exits(7)

	second := serve("second")
	rig.Eventually(t, "the second server", func() bool { return shows("localhost:3001", "second") && shows("localhost:3000", "first") })
	second.End().Says("port 3000 is in use", "localhost:3001")
	first.Exec("python3 -m http.server 80").Fails("Permission denied")
	first.End()

	serve("control", "--net", "host")
	rig.Eventually(t, "the server on every interface", func() bool { return shows(own4+":3000", "control") })
}

func TestProxy(t *testing.T) {
	sameOnEveryKernel(t)
	n := online(t)
	n.serveHTTP(listenOnHost(t, "127.0.0.1:3128"), func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6aHVudGVyMg==" {
			w.WriteHeader(http.StatusProxyAuthRequired)
		} else if r.Method != http.MethodConnect {
			fmt.Fprintln(w, "proxied", r.URL)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprintln(conn, "HTTP/1.1 200 OK\r\n\r\ntunnel", r.Host)
			conn.Close()
		}
	})
	n.Box(get("www.example.com"), "--env", "http_proxy=http://me:hunter2@127.0.0.1:3128", "--host-port", "3128").Prints("proxied http://www.example.com/")
	n.Setenv("HTTP_PROXY", "http://me:hunter2@127.0.0.1:3128")
	n.Setenv("HTTPS_PROXY", "http://me:hunter2@127.0.0.1:3128")
	n.Setenv("NO_PROXY", "six.example.com")
	for _, host := range []string{"www.example.com", "only-the-proxy-knows.example.com", server4} {
		n.Box(get(host) + "; cat </dev/tcp/" + host + "/443").Prints("proxied http://" + host + "/\ntunnel " + host + ":443").Quiet()
	}
	n.Box(get("six.example.com")).Prints("site six.example.com")
	for _, host := range []string{"db", lan4, own4} {
		n.Box(get(host)+" || cat </dev/tcp/"+host+"/443").Fails("--allow-host "+host).Omits("proxied", "tunnel")
	}
	const search = "cat /proc/[0-9]*/environ 2>/dev/null; env"
	n.Box("! "+search, "--net", "host").Says("hunter2")
	n.Box("! "+search, "--inherit-env").OK().Omits("hunter2")

	n.Setenv("HTTPS_PROXY", "http://me:wrong@127.0.0.1:3128")
	n.Box(": </dev/tcp/www.example.com/443").Fails("status 407")
}

func TestSOCKSProxy(t *testing.T) {
	sameOnEveryKernel(t)
	n := online(t)
	go rig.ServeTCP(listenOnHost(t, "127.0.0.1:1080"), func(conn net.Conn) {
		var heard string
		// It chooses a password, accepts that, and says that it has connected (RFC 1928 and 1929).
		for _, reply := range []string{"\x05\x02", "\x01\x00", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"} {
			message := make([]byte, 512)
			size, _ := conn.Read(message)
			heard += string(message[:size])
			fmt.Fprint(conn, reply)
		}
		fmt.Fprint(conn, strings.Contains(heard, "\x02me\x07hunter2"), strings.Contains(heard, "www.example.com"))
	})
	n.Setenv("ALL_PROXY", "socks5h://me:hunter2@127.0.0.1")
	n.Box("cat </dev/tcp/www.example.com/443").Prints("true true")
	n.Box("cat </dev/tcp/www.example.com/80").Prints("true true")
}

func TestSecret(t *testing.T) {
	sameOnEveryKernel(t)
	n := online(t)
	n.serveHTTP(n.listen(":4000"), func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("X-Api-Key") == "dummy-key-0123456789")
	})
	n.Setenv("ANTHROPIC_API_KEY", "dummy-key-0123456789")
	n.Setenv("ANTHROPIC_BASE_URL", "http://db:4000")
	n.Box(`env; curl -fsS -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL`, "--profile", "claude", "--secret", "ANTHROPIC_API_KEY").
		OK().Says("\ntrue").Omits("dummy-key")
}

func TestBoxInABox(t *testing.T) {
	if !rig.RealRoot() {
		rig.Missing(t, "root") // for a user that can nest
	}
	n := online(t)
	nested := func(script string) rig.Result {
		n.Write("inner", script)
		return n.Box("nsbox run -- bash -e inner", "--nested", "--ro", rig.Binary, "--net", "public", "--allow-host", "db:8080")
	}
	nested(get("www.example.com") + "; " + get("["+server6+"]")).Prints("site www.example.com\nsite [" + server6 + "]")
	nested(get("db:8080")).Prints("site db:8080")
	nested(get(own4)).Exits(7)
	nested(get(lan4)).Exits(7)
}

// withoutNftablesName is the name under which the test binary runs a command as on a kernel that lacks nftables.
const withoutNftablesName = "without-nftables"

func execWithoutNftables(args []string) error {
	const load, equal, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_RET
	if err := rig.LoadFilter([]unix.SockFilter{
		{Code: load, K: 0}, {Code: equal, K: unix.SYS_SOCKET, Jf: 5},
		{Code: load, K: 16}, {Code: equal, K: unix.AF_NETLINK, Jf: 3},
		{Code: load, K: 32}, {Code: equal, K: unix.NETLINK_NETFILTER, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPROTONOSUPPORT)},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}); err != nil {
		return err
	}
	return syscall.Exec(args[0], args, os.Environ())
}

func TestWithoutNftables(t *testing.T) {
	n := online(t)
	n.Symlink(rig.Self(t), "~/"+withoutNftablesName)
	nsbox := func(args ...string) rig.Result {
		return n.Run(n.Command(n.Path("~/"+withoutNftablesName), append([]string{rig.Binary}, args...)...))
	}
	box := func(script string, options ...string) rig.Result {
		return nsbox(append(append([]string{"run", "--net", "public"}, options...), "--", "bash", "-ec", script)...)
	}
	box(get("www.example.com") + "; " + get("six.example.com")).Prints("site www.example.com\nsite six.example.com").Quiet()
	box(get("www.example.com:8080")).Fails("--allow-host www.example.com:8080")
	box(get("www.example.com:8080"), "--allow-host", "www.example.com:8080").Prints("site www.example.com:8080")
	n.name("own.example.com", own4)
	n.visits.Store(0)
	for _, host := range []string{"db", "own.example.com", lan4, "localhost"} {
		box(get(host)).Fails("curl")
	}
	if n.visits.Load() > 0 {
		t.Error("a connection arrived")
	}
	nsbox("doctor").Says("nftables is not available")
	n.Nsbox("doctor").Says("--net public").Omits("nftables")
}

// Each tool fetches from its usual server, which the nameserver puts on the test's internet.
func TestToolsFetch(t *testing.T) {
	sameOnEveryKernel(t)
	rig.Need(t, "git", "go", "npm", "python3")
	n := online(t)
	names := []string{"registry.npmjs.org", "pypi.org", "proxy.golang.org", "git.example.com"}
	for _, name := range names {
		n.name(name, server4, server6)
	}
	ca, certificate := rig.Certificates(t, names...)
	writeEtc(t, "ssl/certs/nsbox-test.pem", ca)
	for _, name := range []string{"SSL_CERT_FILE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"} {
		n.Setenv(name, "/etc/ssl/certs/nsbox-test.pem")
	}
	n.Sh(`git init -q ~/repo; cd ~/repo; git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first; git update-server-info`).OK()
	mux := http.NewServeMux()
	mux.Handle("git.example.com/", http.FileServer(http.Dir(n.Path("~/repo"))))
	mux.HandleFunc("proxy.golang.org/", serveModule)
	mux.Handle("/", mirror(t, rig.NewRegistry(t)))
	n.serveHTTP(tls.NewListener(n.listen(":443"), &tls.Config{Certificates: []tls.Certificate{certificate}}), mux.ServeHTTP)

	n.Box("git clone -q https://git.example.com/.git clone; git -C clone log --format=%s").Prints("first")
	n.Box("echo {} >package.json; npm install --silent --cafile $SSL_CERT_FILE --no-audit --fetch-retries 0 @corp/open; ls node_modules/@corp").Prints("open")
	n.AddGo()
	n.AddTools()
	n.Box("GONOSUMDB=example.com go mod download -json example.com/m@v1.0.0").OK().Says(`"Zip"`)
	n.Box("uv pip install -q --target packages corp-open; PYTHONPATH=packages python3 -m corp_open").Prints("corp_open")
}

// mirror serves a registry at the paths of npm's and PyPI's.
func mirror(t *testing.T, registry rig.Registry) http.Handler {
	target, err := url.Parse(registry.URL + "/")
	rig.Check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(registry.CA))
	return &httputil.ReverseProxy{
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL = target.JoinPath(strings.Replace(r.In.URL.Path, "/simple/", "/pypi/", 1))
			if strings.HasPrefix(r.In.URL.Path, "/@corp") {
				r.Out.URL = target.JoinPath("npm", r.In.URL.Path)
			}
		},
	}
}

func serveModule(w http.ResponseWriter, r *http.Request) {
	const goMod = "module example.com/m\n"
	switch filepath.Ext(r.URL.Path) {
	case ".info":
		fmt.Fprint(w, `{"Version":"v1.0.0"}`)
	case ".mod":
		fmt.Fprint(w, goMod)
	case ".zip":
		archive := zip.NewWriter(w)
		defer archive.Close()
		if file, err := archive.Create("example.com/m@v1.0.0/go.mod"); err == nil {
			_, _ = io.WriteString(file, goMod) // the client notices a failure
		}
	}
}
