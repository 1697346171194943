//go:build linux

package keys

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const (
	token    = "ghp_dummy0123456789abcdefghijklmnopqrstuv"
	download = "objects.githubusercontent.com"
)

// A site is an HTTPS server on the test's loopback, and what it has been sent.
type site struct {
	sync.Mutex
	heard strings.Builder
}

func (s *site) String() string {
	s.Lock()
	defer s.Unlock()
	return s.heard.String()
}

func serveSite(t *testing.T, address string, certificate tls.Certificate, handler http.HandlerFunc) *site {
	s := new(site)
	listener, err := net.Listen("tcp", address+":443")
	rig.Check(t, err)
	server := &httptest.Server{Listener: listener, TLS: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	server.Config = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := httputil.DumpRequest(r, true)
		_, password, _ := r.BasicAuth()
		s.Lock()
		fmt.Fprintf(&s.heard, "%s\npassword=%s\n", request, password)
		s.Unlock()
		handler(w, r)
	})}
	server.StartTLS()
	t.Cleanup(server.Close)
	return s
}

// withGitHub gives the names of GitHub to one server of the test's, which has the
// user's repository o/r, and two other names to a second.
func withGitHub(t *testing.T) (w *rig.World, github, second *site) {
	rig.Need(t, "git", "curl")
	w = rig.New(t)
	rig.Cover(t, w.Write(w.Root+"/hosts", "127.0.0.1 localhost\n127.0.0.2 github.com api.github.com\n127.0.0.3 other.test "+download+"\n"), "/etc/hosts")
	w.AddTools()
	if !w.Exists("~/tools/bin/gh") {
		rig.Missing(t, "gh")
	}
	ca, certificate := rig.Certificates(t, "github.com", "api.github.com", "other.test", download)
	w.Setenv("SSL_CERT_FILE", w.Write("~/ca.pem", ca))
	w.Write("~/.gitconfig", "[user]\nname = A\nemail = a@example.com\n[init]\ndefaultBranch = main\n[http]\nsslCAInfo = "+w.Path("ca.pem")+"\n")
	w.Write("ca.pem", ca)
	w.Sh(`git init -q; git add .; git commit -q -m first; git remote add origin https://github.com/o/r.git
		git clone -q --bare . ` + w.Root + "/o/r.git").OK()
	backend := &cgi.Handler{Path: "/usr/bin/git", Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + w.Root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=a", "GIT_CONFIG_GLOBAL=" + w.Write(w.Root+"/server", "[safe]\ndirectory = *\n"),
	}}
	github = serveSite(t, "127.0.0.2", certificate, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch authorization := r.Header.Get("Authorization"); {
		case password != token && authorization != "token "+token:
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/echo":
			w.Header().Set("X-Echo", authorization)
			fmt.Fprint(w, "echo: ", authorization, " ", password)
		case r.URL.Path == "/away":
			http.Redirect(w, r, "https://"+r.URL.RawQuery+"/file", http.StatusFound)
		case strings.HasPrefix(r.URL.Path, "/o/old.git/"):
			http.Redirect(w, r, "https://github.com"+strings.Replace(r.URL.String(), "old", "r", 1), http.StatusMovedPermanently)
		case r.URL.Path == "/graphql":
			answerQuery(w, r)
		default:
			r.TransferEncoding = nil // package cgi refuses chunks, which the server has decoded already
			backend.ServeHTTP(w, r)
		}
	})
	second = serveSite(t, "127.0.0.3", certificate, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a file") })
	return w, github, second
}

// answerQuery knows what gh asks to open a pull request.
func answerQuery(w http.ResponseWriter, r *http.Request) {
	query, _ := io.ReadAll(r.Body)
	data := `"repository": {"id": "R", "name": "r", "owner": {"login": "o"}, "defaultBranchRef": {"name": "main"}, "viewerPermission": "WRITE"}`
	switch {
	case strings.Contains(string(query), "createPullRequest"):
		data = `"createPullRequest": {"pullRequest": {"id": "P", "url": "https://github.com/o/r/pull/7"}}`
	case strings.Contains(string(query), "pullRequests("):
		data = `"repository": {"pullRequests": {"nodes": []}}`
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"data": {%s}}`, data)
}

func TestPushAndPullRequest(t *testing.T) {
	w, github, _ := withGitHub(t)
	w.Box("git push origin main", "--net", "public", "--allow-host", "github.com").Fails("could not read Username").
		Says("ask the user to start it again with --secret GH_TOKEN", "add --secret GH_TOKEN")
	w.Box("echo started", "--secret", "GH_TOKEN").Exits(125).Says("gh auth login").Omits("started")

	w.Write("~/.config/gh/config.yml", "version: \"1\"\n")
	w.Write("~/.config/gh/hosts.yml", "github.com:\n  user: a\n  oauth_token: "+token+"\n  users:\n    a:\n      oauth_token: "+token+"\n")
	for i, options := range []string{"", "--net host", "--net allow", "--net allow --profile codex --bin head"} {
		w.Box(fmt.Sprintf(`git switch -qc b%d; head -c 2M /dev/urandom >big; git add big; git commit -qm big; git push -qu origin HEAD
			git clone -q https://github.com/o/old.git /tmp/clone; gh pr create --title 'Title %[1]d' --body text`, i),
			strings.Fields(options+" --secret GH_TOKEN")...).Prints("https://github.com/o/r/pull/7").Omits("--secret")
		w.Sh(fmt.Sprintf("test -f %s/o/r.git/refs/heads/b%d; git remote get-url origin", w.Root, i)).Prints("https://github.com/o/r.git")
		if !strings.Contains(github.String(), fmt.Sprintf(`"title":"Title %d"`, i)) {
			t.Errorf("%s: the server has no pull request", options)
		}
	}
	w.Sh("grep -r api.github.com ~/.local/state/nsbox/events; grep -r github: ~/.local/state/nsbox/events").OK().Omits(token)
}

func TestAnExpiredTokenIsNamed(t *testing.T) {
	w, _, _ := withGitHub(t)
	w.Setenv("GH_TOKEN", token+"old")
	w.Box("git push origin main", "--secret", "GH_TOKEN").Fails("GitHub refused the user's token").Omits("Username")
}

func TestOnlyGitHubSeesTheToken(t *testing.T) {
	w, github, second := withGitHub(t)
	w.Setenv("GH_TOKEN", token)
	w.Setenv("A_COPY", token)
	const search = `grep -rsah -D skip ghp_dummy'0' /proc/[0-9]*/{environ,cmdline} /.nsbox/[!b]* /tmp | tr '\0' '\n'; git config --list`
	w.Box(search, "--inherit-env").Says(token)
	w.Box("gh api echo", "--net", "host", "--env", "GH_TOKEN", "--env", "SSL_CERT_FILE="+w.Path("ca.pem")).Says(token)
	w.Nsbox("run", "--json", "--secret", "GH_TOKEN", "true").OK().Omits(token)

	const curl = `curl -si --unix-socket /.nsbox/services/github `
	for _, mode := range []string{"host", "allow", "public"} {
		inBox := func(script string, more ...string) rig.Result {
			return w.Box(script, append(more, "--secret", "GH_TOKEN", "--net", mode)...).Omits(token)
		}
		inBox(search, "--inherit-env").OK()
		inBox("gh auth token; gh api -i echo").OK().Says("echo: token ")
		inBox(curl+`-u "x-access-token:$GH_TOKEN" http://github.com/echo | tee /tmp/reply
			grep -o 'Basic [^ ]*' /tmp/reply | cut -c7- | base64 -di`).OK().Says("echo: Basic ", "x-access-token:")
		inBox(curl+"http://api.github.com/echo").Says("401", "placeholder")
		inBox("gh api 'away?other.test'").Fails("403")
		inBox(curl+`-H "Authorization: token $GH_TOKEN" -H 'Host: other.test' http://api.github.com/echo`).Says("403", "not for other.test")
		var allow []string
		if status := map[string]string{"allow": "403", "public": "502"}[mode]; status != "" { // its address is private
			inBox("gh api 'away?" + download + "'").Fails(status).Says("--allow-host " + download)
			allow = []string{"--allow-host", download}
		}
		inBox("gh api 'away?"+download+"'", allow...).Prints("a file")
		inBox(curl+`-H "Authorization: token $GH_TOKEN" http://`+download+"/file", allow...).Says("a file")
	}

	// A proxy that the box names is not used, and the user's own sees only a tunnel.
	asked := make(chan string, 100)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := httputil.DumpRequest(r, true)
		asked <- string(request)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer proxy.Close()
	w.Box("gh api echo; git fetch -q", "--secret", "GH_TOKEN", "--env", "HTTPS_PROXY="+proxy.URL, "--env", "http_proxy="+proxy.URL).OK()
	if len(asked) > 0 {
		t.Errorf("the box's proxy got %s", <-asked)
	}
	w.Setenv("HTTPS_PROXY", proxy.URL)
	w.Box("gh api echo", "--secret", "GH_TOKEN").Fails("502")
	if request := <-asked; !strings.HasPrefix(request, "CONNECT api.github.com:443") || strings.Contains(request, token) {
		t.Errorf("the user's proxy got %s", request)
	}
	if !strings.Contains(github.String(), token) || strings.Contains(second.String(), token) || !strings.Contains(second.String(), "Authorization") {
		t.Errorf("the second server got %s", second)
	}
}
