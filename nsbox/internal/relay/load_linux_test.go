package relay

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/relay/nettest"
)

func memoryInUse() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapInuse + m.StackInuse)
}

func TestHalfCloseAndReset(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	accepted := nettest.Listen(t, ":7000")
	b := newBox(t, Config{}, "allowed.test:7000").start()
	for _, boxFirst := range []bool{true, false} {
		pair := func() (first, second *net.TCPConn) {
			box := b.connect("allowed.test:7000")
			world, err := accepted.Accept()
			must(t, err)
			if boxFirst {
				return box, world.(*net.TCPConn)
			}
			return world.(*net.TCPConn), box
		}
		first, second := pair()
		asked := make(chan string)
		go func() { asked <- talk(first, "question") }()
		got, err := io.ReadAll(second)
		must(t, err)
		talk(second, "answer to "+string(got))
		wantText(t, <-asked, "answer to question")

		first, second = pair()
		if !boxFirst {
			// Accept can return before the relay's connect does. A reset in that
			// gap fails the connect, as for any client, and no byte is read.
			fmt.Fprint(first, "!")
			_, err = io.ReadFull(second, make([]byte, 1))
			must(t, err)
		}
		fmt.Fprint(first, "cut")
		reset(first)
		if got, err := io.ReadAll(second); string(got) != "cut" || !errors.Is(err, unix.ECONNRESET) {
			t.Errorf("after a reset (from the box: %v): %q, %v", boxFirst, got, err)
		}
	}
	nettest.Eventually(t, "the connections to end", func() bool { return b.conns.count.Load() == 0 })
}

func TestSlowReaders(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	const size = 24 << 20
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	want := sha256.Sum256(data)
	nettest.Serve(t, nettest.Listen(t, ":7000"), func(c *net.TCPConn) { _, _ = c.Write(data) })
	b := newBox(t, Config{}, "allowed.test:7000").start()
	before := memoryInUse()
	var stalled []net.Conn
	for range maxPipes + 2 {
		stalled = append(stalled, b.connect("allowed.test:7000"))
	}
	nettest.Eventually(t, "every pipe to be held", func() bool {
		b.conns.pipes.mu.Lock()
		defer b.conns.pipes.mu.Unlock()
		return b.conns.pipes.made == maxPipes && len(b.conns.pipes.idle) == 0
	})
	for i, conn := range []net.Conn{b.connect("allowed.test:7000"), stalled[0], stalled[maxPipes+1]} {
		if grown := memoryInUse() - before; grown > 4<<20 {
			t.Errorf("memory grew by %d bytes", grown)
		}
		sum := sha256.New()
		_, err := io.Copy(sum, conn)
		must(t, err)
		if [32]byte(sum.Sum(nil)) != want {
			t.Errorf("connection %d: the bytes changed", i)
		}
	}
}

func TestConnectionLimit(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	nettest.Serve(t, nettest.Listen(t, ":7000"), nettest.Echo)
	b := newBox(t, Config{}, "allowed.test:7000").start()
	echo := func(conn net.Conn) error {
		fmt.Fprint(conn, "x")
		_, err := conn.Read(make([]byte, 1))
		return err
	}
	memory, descriptors := memoryInUse(), nettest.Descriptors(t)
	var conns []net.Conn
	for range maxConnections {
		conns = append(conns, b.connect("allowed.test:7000"))
	}
	for _, conn := range conns {
		must(t, echo(conn))
	}
	// The test's two ends of each connection are counted too.
	memory, descriptors = memoryInUse()-memory, nettest.Descriptors(t)-descriptors
	t.Logf("%d bytes and %d descriptors", memory, descriptors)
	if memory > maxConnections*(96<<10) || descriptors > 4*maxConnections+2*maxPipes+4 {
		t.Error("that is too much")
	}
	if conn, err := b.tryDial("allowed.test:7000"); err == nil && echo(conn) == nil {
		t.Error("a connection past the limit works")
	}
	b.await(Event{Kind: Limit, Reason: "more than 2048 connections"})
	conns[0].Close()
	nettest.Eventually(t, "room", func() bool { return b.conns.count.Load() < maxConnections })
	must(t, echo(b.connect("allowed.test:7000")))
}

func TestFloodOfNames(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	b := newBox(t, Config{}, "*.wild.test", "allowed.test").start()
	memory, descriptors, answered := memoryInUse(), nettest.Descriptors(t), 0
	for i := range 3 * maxWildcardNames {
		if _, err := b.lookup(fmt.Sprintf("n%d.wild.test", i)); err == nil {
			answered++
		}
		_, _ = b.lookup(fmt.Sprintf("n%d.refused.test", i))
	}
	memory, descriptors = memoryInUse()-memory, nettest.Descriptors(t)-descriptors
	t.Logf("%d names, %d bytes and %d descriptors", answered, memory, descriptors)
	if answered != maxWildcardNames || memory > 32<<20 || descriptors > 2*maxWildcardNames {
		t.Error("that is past the limits")
	}
	b.await(Event{Kind: Limit, Reason: "names matched by wildcards"})
	b.await(Event{Kind: Limit, Reason: "different refusals"})
	for _, name := range []string{"n0.wild.test", "allowed.test"} {
		_, err := b.lookup(name)
		must(t, err)
	}
	if b.Close(); len(b.events) > maxRefusals+2 {
		t.Errorf("%d events", len(b.events))
	}
}

func TestCloseDeliversAndLeavesNothing(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	world := nettest.Listen(t, ":7000").(*net.TCPListener)
	b := newBox(t, Config{PublishAll: true, HostPorts: []int{7001}}, "allowed.test:7000")
	server := b.listen("tcp", ":3000")
	defer server.Close()
	goroutines, descriptors := runtime.NumGoroutine(), nettest.Descriptors(t)
	_, _, err := b.AddSecrets("http://api.test", []string{"key"}, true)
	must(t, err)
	b.start().await(Event{Kind: Published, Port: 3000})
	idle := dialWorld(t, "127.0.0.1:3000")
	const senders = 20
	for range senders {
		conn := b.connect("allowed.test:7000")
		fmt.Fprint(conn, "last words")
		conn.Close()
	}
	b.Close()

	must(t, world.SetDeadline(time.Now().Add(5*time.Second)))
	for range senders {
		conn, err := world.Accept()
		must(t, err)
		wantText(t, talk(conn, ""), "last words")
	}
	if _, err := idle.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("an open connection survived: %v", err)
	}
	idle.Close()
	if n := nettest.Descriptors(t); n != descriptors {
		t.Errorf("%d descriptors, and %d before", n, descriptors)
	}
	nettest.Eventually(t, "the goroutines to end", func() bool { return runtime.NumGoroutine() <= goroutines })
}
