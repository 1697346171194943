//go:build linux

package network

import (
	"bufio"
	"fmt"
	"net/http"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const realKey = "sk-dummy-0123456789abcdef"

const agentConfig = `
[profiles.bot]
keys = ["BOT_KEY"]
env = ["BOT_URL"]
env-file = ".env.bot"
hosts = ["` + allowed + `"]
secrets.BOT_KEY = { base-url = "BOT_URL", upstream = "https://` + api + `/v1" }
`

// Scripts for the agent, which runs its argument. The pattern is split so that
// the search does not find its own command line.
const (
	ask    = `curl -fsSN -H "Authorization: Bearer $BOT_KEY" "$BOT_URL/chat"`
	search = `grep -rsah sk-dummy'-0' /proc/[0-9]*/{environ,cmdline} "$HOME" "$PWD" /tmp /etc | tr '\0' '\n'`
)

// withAgent returns a user who has the agent "bot".
func withAgent(t *testing.T, handler http.HandlerFunc) *rig.World {
	w := online(t, handler)
	w.Write("~/.config/nsbox/config.toml", agentConfig)
	w.Write("~/bin/bot", "#!/bin/bash\neval \"$1\"\n")
	w.AddPath("~/bin")
	return w
}

// keyedSite is an API that knows one key.
func keyedSite(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+realKey {
		w.WriteHeader(http.StatusUnauthorized)
	}
	fmt.Fprint(w, r.Host, r.URL)
}

func TestProfileBringsItsHosts(t *testing.T) {
	w := withAgent(t, site)
	script := "curl -fsS https://" + allowed
	w.Nsbox("--net", "allow", "bot", script).Prints(allowed + " HTTP/2.0")
	w.Box(script, "--net", "allow").Fails("Could not resolve host")
}

func TestSecretStaysOutside(t *testing.T) {
	for source, provide := range map[string]func(*rig.World){
		"environment": func(w *rig.World) { w.Setenv("BOT_KEY", realKey) },
		"env file":    func(w *rig.World) { w.Write(".env.bot", "BOT_KEY="+realKey+"\n") },
	} {
		t.Run(source, func(t *testing.T) {
			w := withAgent(t, keyedSite)
			provide(w)
			for _, mode := range []string{"host", "allow"} {
				w.Nsbox("--net", mode, "bot", search).Says(realKey)
				w.Nsbox("--net", mode, "--secret", "BOT_KEY", "bot", search).OK().Omits(realKey)
				w.Nsbox("--net", mode, "--secret", "BOT_KEY", "bot", ask).Prints(api + "/v1/chat").Quiet()
				w.Nsbox("--net", mode, "--secret", "BOT_KEY", "--inherit-env", "bot", search).OK().Omits(realKey)
				w.Nsbox("--net", mode, "--secret", "BOT_KEY", "--dry-run", "bot").OK().Omits(realKey)
			}
		})
	}
}

func TestSecretUpstream(t *testing.T) {
	w := withAgent(t, keyedSite)
	w.Write(".env.bot", "BOT_KEY="+realKey+"\nBOT_URL=https://"+other+"/project\n")
	w.Nsbox("--secret", "BOT_KEY", "bot", ask).Prints(api + "/v1/chat")
	w.Nsbox("--secret", "BOT_KEY", "--env-file", ".env.bot", "bot", ask).Exits(125).Says("BOT_URL")
	w.Setenv("BOT_URL", "https://"+other+"/caller")
	w.Nsbox("--net", "allow", "--secret", "BOT_KEY", "bot", ask).Prints(other + "/caller/chat")
}

func TestSecretGoesThroughTheProxy(t *testing.T) {
	w, asked := withAgent(t, keyedSite), serveProxy(t)
	w.Setenv("BOT_KEY", realKey)
	w.Setenv("http_proxy", proxyURL)
	w.Setenv("HTTPS_PROXY", proxyURL)
	for _, mode := range []string{"host", "allow"} {
		w.Nsbox("--net", mode, "--secret", "BOT_KEY", "bot", ask).Prints(api + "/v1/chat")
		asked("CONNECT " + api + ":443")
	}
}

func TestSecretStreams(t *testing.T) {
	heard := make(chan bool)
	w := withAgent(t, func(w http.ResponseWriter, r *http.Request) {
		for i := range 3 {
			fmt.Fprintln(w, "data:", i)
			w.(http.Flusher).Flush()
			select { // no event is sent until the one before it has arrived
			case <-heard:
			case <-r.Context().Done():
				return
			}
		}
	})
	w.Setenv("BOT_KEY", realKey)
	for _, mode := range []string{"host", "allow"} {
		cmd := w.Command(rig.Binary, "--net", mode, "--secret", "BOT_KEY", "bot", ask+" --max-time 60")
		stdout, err := cmd.StdoutPipe()
		rig.Check(t, err)
		rig.Check(t, cmd.Start())
		for i, events := 0, bufio.NewScanner(stdout); i < 3; i++ {
			if events.Scan(); events.Text() != fmt.Sprint("data: ", i) {
				t.Fatalf("event %d is %q", i, events.Text())
			}
			heard <- true
		}
		rig.Check(t, cmd.Wait())
	}
}

func TestSecretThatCannotBeKept(t *testing.T) {
	w := withAgent(t, keyedSite)
	w.Nsbox("--secret", "BOT_KEY", "bot", "true").Exits(125).Says("BOT_KEY")
	w.Setenv("BOT_KEY", realKey)
	w.Setenv("OTHER_KEY", realKey)
	w.Nsbox("--secret", "BOT_KEY", "bot", "true").OK()
	w.Nsbox("--secret", "OTHER_KEY", "bot", "true").Exits(125).Says("OTHER_KEY").Omits(realKey)
	w.Nsbox("--secret", "BOT_KEY", "--net", "none", "bot", "true").Exits(125).Omits(realKey)
}

func TestSecretInTheConfig(t *testing.T) {
	w := rig.New(t)
	w.Write(".env.claude", "ANTHROPIC_API_KEY="+realKey)
	w.Write("~/.config/nsbox/config.toml", `secret = "ANTHROPIC_APIKEY"`)
	w.Box("cat .env.claude", "--reveal", ".env.*").Prints("ANTHROPIC_API_KEY=" + realKey).Says("the nearest key is ANTHROPIC_API_KEY")
	w.Write("~/.config/nsbox/config.toml", `secret = "ANTHROPIC_API_KEY"`)
	w.Box("cat .env.claude", "--reveal", ".env.*").Fails("Permission denied").Omits(realKey, "nearest")
}
