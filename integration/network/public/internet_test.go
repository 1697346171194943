//go:build linux

// Package public tests the default network. The throwaway host is joined to a second
// network namespace, which stands for the user's LAN and the internet, and leads nowhere.
package public

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/integration/nstest"
)

func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case meterName:
		os.Exit(meterMain())
	case withoutNftablesName:
		log.Fatal(execWithoutNftables(os.Args[1:]))
	}
	rig.Main(m)
}

const (
	server4, server6 = "11.0.0.7", "2600:1::7" // on the internet
	own4, own6       = "11.0.0.2", "2600:1::2" // the host's, and public too
	lan4, lan6       = "10.9.0.7", "fd00:9::7"
	nameserver       = "10.9.0.53"
)

// elsewhere are the addresses of the second namespace.
var elsewhere = []string{
	server4, server6, "198.18.0.7", "64:ff9b::b00:7",
	lan4, lan6, nameserver, "10.9.0.54", "172.16.0.7", "192.168.0.7", "100.64.0.7", "169.254.7.7", "192.0.2.7", "240.0.0.7",
	"64:ff9b::a09:7", "64:ff9b::b00:2", "2002:a09:7::1",
}

type internet struct {
	*rig.World
	inside func(func()) // runs a function in the second namespace
	names  sync.Map     // for each name, a func() []string that gives its addresses
	visits atomic.Int32 // connections to the web servers
}

// online returns a user of a host with a network. Every address, of the host and
// elsewhere, answers on the ports 80 and 8080 with the site that was asked for.
func online(t testing.TB) *internet {
	t.Helper()
	rig.Need(t, "ip", "curl")
	n := &internet{inside: nstest.NewNetwork(t)}
	var thread int
	n.inside(func() { thread = unix.Gettid() })
	ip(t, fmt.Sprint("link add wire0 type veth peer name wire1 netns ", thread), "link set wire0 up",
		"address add "+own4+"/24 dev wire0", "address add "+own6+"/64 dev wire0 nodad", "address add 10.9.0.2/24 dev wire0")
	t.Cleanup(func() { ip(t, "link delete wire0") })
	commands := []string{"link set lo up", "link set wire1 up"}
	for _, addr := range elsewhere {
		commands = append(commands, "address add "+addr+" dev wire1"+map[bool]string{true: " nodad"}[strings.Contains(addr, ":")])
	}
	n.inside(func() { ip(t, append(commands, "route add default dev wire1", "route add ::/0 dev wire1")...) })
	ip(t, "route add default via "+server4, "route add ::/0 via "+server6)

	n.name("www.example.com", server4, server6)
	n.name("six.example.com", server6)
	n.name("db.corp.example.com", lan4)
	rig.CopyEtc(t)
	writeEtc(t, "hosts", "127.0.0.1 localhost app.local\n::1 localhost\n"+server4+" pinned.example.com\n")
	writeEtc(t, "resolv.conf", "nameserver "+nameserver+"\nsearch corp.example.com\n")
	writeEtc(t, "nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
	n.World = rig.New(t)
	n.serveDNS(nameserver)
	for _, at := range []string{":80", ":8080"} {
		n.serveHTTP(n.listen(at), n.site)
		n.serveHTTP(listenOnHost(t, at), n.site)
	}
	// A new link takes a moment before it carries IPv6.
	rig.Eventually(t, "the link", func() bool { return n.Sh("curl -fsS -m 2 'http://["+server6+"]'").Status == 0 })
	return n
}

// sameOnEveryKernel spares the emulated kernels, which run the short tests.
func sameOnEveryKernel(t *testing.T) {
	if testing.Short() {
		t.Skip("no kernel makes a difference to this")
	}
}

func ip(t testing.TB, commands ...string) {
	t.Helper()
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("ip %q: %v\n%s", commands, err, out)
	}
}

func writeEtc(t testing.TB, name, content string) {
	rig.Check(t, os.RemoveAll("/etc/"+name)) // it may be a link out of /etc
	rig.Check(t, os.WriteFile("/etc/"+name, []byte(content), 0o644))
}

func listenOnHost(t testing.TB, at string) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", at)
	rig.Check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func (n *internet) listen(at string) (l net.Listener) {
	n.T.Helper()
	var err error
	n.inside(func() { l, err = net.Listen("tcp", at) })
	rig.Check(n.T, err)
	n.T.Cleanup(func() { l.Close() })
	return l
}

func (n *internet) serveHTTP(l net.Listener, handler http.HandlerFunc) {
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0), ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			n.visits.Add(1)
		}
	}}
	n.T.Cleanup(func() { server.Close() })
	go func() { _ = server.Serve(l) }()
}

func (n *internet) site(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, to, http.StatusFound)
		return
	}
	fmt.Fprintln(w, "site", r.Host)
}

func (n *internet) name(name string, addrs ...string) {
	n.names.Store(name+".", func() []string { return addrs })
}

// serveDNS answers for the names. Each has a TXT record with the nameserver's address, and an SRV record.
func (n *internet) serveDNS(addr string) {
	var conn net.PacketConn
	var err error
	n.inside(func() { conn, err = net.ListenPacket("udp", addr+":53") })
	rig.Check(n.T, err)
	n.T.Cleanup(func() { conn.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			size, from, err := conn.ReadFrom(packet)
			var m dnsmessage.Message
			if err != nil || m.Unpack(packet[:size]) != nil {
				return
			}
			n.answer(&m, addr)
			reply, _ := m.Pack() // the client notices a failure
			_, _ = conn.WriteTo(reply, from)
		}
	}()
}

func (n *internet) answer(m *dnsmessage.Message, nameserver string) {
	q := m.Questions[0]
	m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
	add := func(body dnsmessage.ResourceBody) {
		m.Answers = append(m.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: body})
	}
	addrs, known := n.names.Load(q.Name.String())
	switch {
	case !known:
		m.RCode = dnsmessage.RCodeNameError
	case q.Type == dnsmessage.TypeTXT:
		add(&dnsmessage.TXTResource{TXT: []string{"from " + nameserver}})
	case q.Type == dnsmessage.TypeSRV:
		add(&dnsmessage.SRVResource{Port: 27017, Target: q.Name})
	default:
		for _, text := range addrs.(func() []string)() {
			if addr := netip.MustParseAddr(text); addr.Is4() && q.Type == dnsmessage.TypeA {
				add(&dnsmessage.AResource{A: addr.As4()})
			} else if addr.Is6() && q.Type == dnsmessage.TypeAAAA {
				add(&dnsmessage.AAAAResource{AAAA: addr.As16()})
			}
		}
	}
}

// get is a script that fetches a page.
func get(host string) string { return "curl -fsSgL -m 20 'http://" + host + "'" }

func bracketed(addr string) string {
	if strings.Contains(addr, ":") {
		return "[" + addr + "]"
	}
	return addr
}
