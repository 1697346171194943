//go:build linux

package public

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestPublicServersAreReached(t *testing.T) {
	n := online(t)
	var script, want []string
	for _, host := range []string{"www.example.com", "six.example.com", "pinned.example.com", server4, "[" + server6 + "]", "198.18.0.7", "[64:ff9b::b00:7]"} {
		script, want = append(script, get(host), get(host+":8080")), append(want, "site "+host, "site "+host+":8080")
	}
	n.Box(strings.Join(script, "\n")).Prints(strings.Join(want, "\n")).Quiet()
	for _, port := range []string{"4", "6", "22", "443", "65535"} {
		go rig.ServeTCP(n.listen(":"+port), func(conn net.Conn) { fmt.Fprint(conn, "port ", port) })
		n.Box("cat </dev/tcp/www.example.com/" + port + "; cat </dev/tcp/" + server6 + "/" + port).Prints("port " + port + "port " + port).Quiet()
	}
	n.Box("getent ahostsv4 www.example.com").OK().Says(server4)
}

// wantClosed fetches each URL from a box with the host's network, and then from a default one.
func (n *internet) wantClosed(hosts ...string) rig.Result {
	n.T.Helper()
	n.Box(strings.Join(each(hosts, get), "\n"), "--net", "host").OK()
	n.visits.Store(0)
	// Curl's status 7 means that connect itself failed.
	result := n.Box(strings.Join(each(hosts, func(host string) string { return get(host) + " 2>/dev/null || echo -n $?" }), "\n"))
	return result.Prints(strings.Repeat("7", len(hosts)))
}

func each(list []string, change func(string) string) (changed []string) {
	for _, item := range list {
		changed = append(changed, change(item))
	}
	return changed
}

func TestWhatIsTheUsersIsClosed(t *testing.T) {
	n := online(t)
	closed := []string{own4, own6, "10.9.0.2", lan4, lan6, "172.16.0.7", "192.168.0.7", "100.64.0.7", "169.254.7.7", "192.0.2.7", "240.0.0.7",
		"64:ff9b::a09:7", "64:ff9b::b00:2", "2002:a09:7::1"}
	hosts := append(each(closed, bracketed), "127.0.0.1", "127.0.0.2", "0.0.0.0", "[::1]", "app.local", "db",
		"[::ffff:127.0.0.1]", "[::ffff:"+lan4+"]", "[::ffff:"+own4+"]")
	for i, addr := range []string{"127.0.0.1", "::1", "0.0.0.0", own4, own6, lan4, lan6, "::ffff:" + lan4} {
		name := fmt.Sprintf("name%d.example.com", i)
		n.name(name, addr)
		hosts = append(hosts, name)
	}
	n.wantClosed(each(hosts, func(host string) string { return host + ":8080" })...)
	if n.visits.Load() > 0 {
		t.Error("a connection arrived")
	}
	waiting := n.Nsbox("allow", "--list").OK().Says("db:8080").Says("name3.example.com:8080")
	for _, addr := range closed {
		waiting.Says(bracketed(addr) + ":8080")
	}
}

func TestRedirectToWhatIsClosed(t *testing.T) {
	n := online(t)
	n.wantClosed(each([]string{"127.0.0.1", own4, lan4, "db"}, func(to string) string { return "www.example.com/?to=http://" + to + ":8080" })...)
	n.Box(get("www.example.com/?to=http://" + server4)).Prints("site " + server4)
}

func TestNewAddressOfTheHostIsClosed(t *testing.T) {
	n := online(t)
	box := n.Background()
	box.Exec(get("198.18.0.7")).OK()
	ip(t, "address add 198.18.0.7 dev wire0")
	n.Sh(get("198.18.0.7")).OK()
	box.Exec(get("198.18.0.7")).Exits(7)
}

// The name's address changes with every question, so every order of check and use comes up.
func TestRebinding(t *testing.T) {
	n := online(t)
	var questions atomic.Int32
	n.names.Store("rebind.example.com.", func() []string {
		return []string{[]string{server4, "127.0.0.1", server4, own4, lan4, server4, own4}[questions.Add(1)%7]}
	})
	for _, l := range []net.Listener{n.listen(":7000"), listenOnHost(t, ":7000")} {
		go rig.ServeTCP(l, func(conn net.Conn) { fmt.Fprintln(conn, "at", conn.LocalAddr()) })
	}
	const script = "for i in {1..60}; do { read -r line </dev/tcp/rebind.example.com/7000 && echo $line; } 2>/dev/null; done | sort -u"
	n.Box(script, "--net", "host").OK().Says("at 127.0.0.1").Says("at " + own4).Says("at " + lan4)
	n.Box(script).Prints("at " + server4 + ":7000")
}

func TestConnectFailsAsOutside(t *testing.T) {
	n := online(t)
	n.Box(": </dev/tcp/" + server4 + "/7000").Fails("Connection refused").Omits("nsbox")
	// The client goes on to the next address.
	go rig.ServeTCP(n.listen("["+server6+"]:7000"), func(conn net.Conn) { fmt.Fprint(conn, "six") })
	n.Box("cat </dev/tcp/www.example.com/7000").Prints("six").Quiet()
	n.Box("echo x >/dev/udp/" + server4 + "/443").Fails("not permitted")
	n.Box("echo x >/dev/udp/" + server6 + "/443").Fails("not permitted")
	n.Box("echo x >/dev/udp/127.0.0.1/443").OK()
}

func TestHostWithoutIPv6(t *testing.T) {
	n := online(t)
	ip(t, "address delete "+own6+"/64 dev wire0", "route delete ::/0")
	n.Box(get("www.example.com")).Prints("site www.example.com").Quiet()
	n.Box(get("six.example.com")).Exits(7)
}

func TestEveryTypeOfQuestion(t *testing.T) {
	sameOnEveryKernel(t)
	rig.Need(t, "dig")
	n := online(t)
	box := n.Background()
	box.Exec("dig +short SRV www.example.com").Prints("0 0 27017 www.example.com.")
	box.Exec("dig +short TXT www.example.com").Prints(`"from ` + nameserver + `"`)
	box.Exec("dig +short +tcp AAAA www.example.com").Prints(server6)
	box.Exec("dig TXT missing.example.com; dig A missing.example.com").OK().Says("NXDOMAIN").Omits("NOERROR")
	n.serveDNS("10.9.0.54")
	writeEtc(t, "resolv.conf", "nameserver 10.9.0.54\n")
	box.Exec("dig +short TXT www.example.com").Prints(`"from 10.9.0.54"`)
}

func TestManyRefusals(t *testing.T) {
	sameOnEveryKernel(t)
	n := online(t)
	order, supervisor := n.meter()
	count := rig.Size(5_000, 100_000)
	t.Log(count, " refusals took ", order(fmt.Sprintf("flood %s %d", lan4, count)))
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", supervisor))
	rig.Check(t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kB int
	if _, err := fmt.Sscan(peak, &kB); err != nil || kB > 64<<10 {
		t.Errorf("the supervisor took %d kB: %v", kB, err)
	}
	go rig.ServeTCP(n.listen(":7000"), func(conn net.Conn) { fmt.Fprint(conn, "x") })
	order("connect " + server4 + ":7000")
}
