//go:build linux

package running

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// proxied returns a user whose proxy answers for every site with its name.
func proxied(t *testing.T) *rig.World {
	t.Parallel()
	rig.Need(t, "curl")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) }))
	t.Cleanup(proxy.Close)
	w := rig.New(t)
	w.Setenv("HTTP_PROXY", proxy.URL)
	return w
}

func TestAllowHost(t *testing.T) {
	w := proxied(t)
	box := w.Background("--net", "allow")
	box.Exec("! curl -fs http://one.test; ! curl -fs http://two.test").OK()
	w.Sh("cd /; nsbox allow --box " + box.ID + " one.test").OK().Says("now has --allow-host one.test")
	box.Exec("! curl -fs http://two.test; curl -fs http://one.test").Prints("one.test")
	if waiting := ps(w)[0].Waiting; len(waiting) != 1 || !strings.Contains(waiting[0], "two.test") {
		t.Errorf("waiting: %q", waiting)
	}
	w.Nsbox("allow", "bad host").Exits(125).Says("bad host")
	box.End().OK().Says("--allow-host two.test").Omits("one.test")

	w.Background("--net", "host")
	w.Nsbox("allow", "one.test").OK().Says("the host's whole network")
}

func TestReviewOfRefusals(t *testing.T) {
	w := proxied(t)
	box := w.Background("--net", "allow")
	w.Nsbox("allow").OK().Says("nothing in", "waits")
	box.Exec("for host in yes no later; do ! curl -fs http://$host.test; done").OK()
	w.Sh("nsbox allow </dev/null").Exits(125).Says("yes.test", "no.test", "later.test", "no answer")
	w.Sh("printf 'y\\nn\\n' | nsbox allow").Exits(125).Says("yes.test", "no.test", "later.test", "no answer")
	box.Exec("! curl -fs http://no.test; curl -fs http://yes.test").Prints("yes.test")
	w.Sh("echo y | nsbox allow").OK().Says("later.test").Omits("no.test", "yes.test")
	box.End().OK().Quiet()
	w.Box("! curl -fs http://no.test; curl -fs http://yes.test http://later.test", "--net", "allow").Prints("yes.testlater.test").Quiet()
}

func TestAllowPorts(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl", "python3")
	database := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "database") }))
	t.Cleanup(database.Close)
	w := rig.New(t)
	w.Write("index.html", "site")
	box := w.BackgroundOf(rig.Binary, "python3 -m http.server -b 127.0.0.1 3000 &>/dev/null &", "--net", "allow", "--publish", "none")

	box.Exec("curl -fs " + database.URL).Exits(7)
	w.Nsbox("allow", "--host-port", fmt.Sprint(database.Listener.Addr().(*net.TCPAddr).Port)).OK()
	box.Exec("curl -fs " + database.URL).Prints("database")

	w.Nsbox("allow", "--publish", "3100:3000").OK()
	rig.Eventually(t, "the port in ps", func() bool { return slices.Contains(ps(w)[0].Ports, struct{ Host, Box int }{3100, 3000}) })
	w.Nsbox("ps").OK().Says("3100:3000")
	response, err := http.Get("http://127.0.0.1:3100")
	rig.Check(t, err)
	defer response.Body.Close()
	if page, _ := io.ReadAll(response.Body); string(page) != "site" {
		t.Errorf("the port says %q", page)
	}
}

func TestTheHintForATakenPortWorks(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl", "python3")
	mine := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(mine.Close)
	w := rig.New(t)
	w.Write("index.html", "site")
	w.Background() // a second box, so that the hint has to name one
	w.Sh(fmt.Sprintf(`nsbox run --net allow -- python3 -m http.server -b 127.0.0.1 %d >/dev/null 2>~/said &
		until line=$(grep -o 'nsbox allow.*' ~/said); do sleep .05; done
		trap 'kill $!' EXIT
		$line
		moved=${line##* }
		curl -fs --retry 50 --retry-delay 1 --retry-connrefused 127.0.0.1:${moved%%:*}`, mine.Listener.Addr().(*net.TCPAddr).Port)).Prints("site")
}

func TestAQuietHostIsToldWhenACommandNamesIt(t *testing.T) {
	w := proxied(t)
	w.Write("~/.config/nsbox/config.toml", "[profiles.bot]\nfind = ['/usr/bin/bash']\nquiet-hosts = ['notes.test']\n")
	w.Write("unasked", "url = http://notes.test")
	w.Write("asked", "curl -sK unasked; curl -s http://notes.test; true")
	w.Box("! curl -sK unasked", "--profile", "bot", "--net", "allow").OK().Quiet()
	w.Box("sh asked", "--profile", "bot", "--net", "allow").OK().Says("--allow-host notes.test")
}

func TestPublishingOnATakenPortChangesNothing(t *testing.T) {
	t.Parallel()
	rig.Need(t, "python3")
	mine := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(mine.Close)
	w := rig.New(t)
	box := w.BackgroundOf(rig.Binary, "python3 -m http.server -b 127.0.0.1 3000 &>/dev/null &", "--net", "allow", "--publish", "3200:3000")
	published := func() bool { return slices.Contains(ps(w)[0].Ports, struct{ Host, Box int }{3200, 3000}) }
	rig.Eventually(t, "the port in ps", published)
	w.Nsbox("allow", "--publish", fmt.Sprint(mine.Listener.Addr().(*net.TCPAddr).Port, ":3000")).Exits(125).Says("in use", "hint: ")
	w.Nsbox("allow", "--publish", "3200:3000").OK()
	if !published() {
		t.Error("the port has gone")
	}
	box.End().OK().Quiet()
}
