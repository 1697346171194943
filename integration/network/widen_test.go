//go:build linux

package network

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
)

func startBox(t *testing.T, network nsbox.Network) *nsbox.Box {
	t.Helper()
	network.Mode = nsbox.NetAllow
	box, err := nsbox.Start(t.Context(), nsbox.Spec{Mounts: mounts.System(), Network: network})
	rig.Check(t, err)
	t.Cleanup(func() { box.Close() })
	return box
}

func serveInBox(t *testing.T, box *nsbox.Box, port string) {
	t.Helper()
	rig.Need(t, "socat")
	rig.Check(t, box.Command(t.Context(), "socat", "TCP-LISTEN:"+port+",fork,reuseaddr", "SYSTEM:printf box").Start())
}

func TestARunningBoxTakesMoreHosts(t *testing.T) {
	online(t, site)
	serveHTTP(t, "127.0.0.1:5432", site)
	box := startBox(t, nsbox.Network{Allow: []string{allowed}})
	reaches := func(target string) bool {
		out, _ := box.Command(t.Context(), "curl", "-fs", "http://"+target).Output()
		return strings.HasPrefix(string(out), target+" ")
	}
	if box.Allow(other, "not a host") == nil {
		t.Error("a bad entry was taken")
	}
	for _, target := range []string{other, allowed + ":8080", other + ":8080", address + ":8080", "localhost:5432"} {
		if reaches(target) {
			t.Fatalf("%s can be reached before it is allowed", target)
		}
		if target == "localhost:5432" {
			rig.Check(t, box.AddHostPort(5432))
		} else {
			rig.Check(t, errors.Join(box.Allow(target), box.Allow(target)))
		}
		if !reaches(target) || !reaches(allowed) {
			t.Fatalf("%s cannot be reached once it is allowed", target)
		}
	}
	box.Close()
	if err := box.Allow(api); !errors.Is(err, nsbox.ErrClosed) {
		t.Errorf("a closed box gives %v", err)
	}
}

func TestARunningBoxPublishesAndMovesAPort(t *testing.T) {
	box := startBox(t, nsbox.Network{})
	serveInBox(t, box, "3000")
	rig.Check(t, box.Publish(nsbox.PortMap{Host: 3000, Box: 3000}))
	awaitPublished(t, "3000")
	if err := box.AddHostPort(3000); !errors.Is(err, unix.EADDRINUSE) {
		t.Errorf("a host port where the box listens gives %v", err)
	}
	rig.Check(t, box.Publish(nsbox.PortMap{Host: 4000, Box: 3000}))
	awaitPublished(t, "4000")
	if !closed("3000") {
		t.Error("the port is also where it was")
	}
}

func TestNextFreePort(t *testing.T) {
	go rig.ServeTCP(listen(t, "127.0.0.1:3000"), say("host"))
	events := make(chan nsbox.NetEvent, 8)
	serveInBox(t, startBox(t, nsbox.Network{PublishAll: true, NextFreePort: true, OnEvent: func(e nsbox.NetEvent) { events <- e }}), "3000")
	if e := <-events; e != (nsbox.NetEvent{Kind: nsbox.NetPublished, Port: 3000, HostPort: 3001}) {
		t.Fatalf("the event is %+v", e)
	}
	awaitPublished(t, "3001")
}
