//go:build linux

package public

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// meterName is the name under which the test binary is a client that times itself.
const meterName = "meter"

const downloadSize = 256 << 20

// meterMain obeys each line of stdin, VERB ADDRESS, and answers with the time that it took.
func meterMain() (status int) {
	verbs := map[string]func(string) error{
		"download": func(at string) error { return receive(at, downloadSize) },
		"connect":  func(at string) error { return receive(at, 1) },
		"flood":    flood,
	}
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		verb, at, _ := strings.Cut(orders.Text(), " ")
		start := time.Now()
		if err := verbs[verb](at); err != nil {
			fmt.Println(err)
			return 1
		}
		fmt.Println(time.Since(start))
	}
	return 0
}

func receive(at string, size int) error {
	conn, err := net.Dial("tcp", at)
	if err != nil {
		return err
	}
	defer conn.Close()
	for buffer := make([]byte, min(size, 128<<10)); size > 0 && err == nil; size -= len(buffer) {
		_, err = io.ReadFull(conn, buffer)
	}
	return err
}

// flood takes ADDRESS COUNT. It connects to one port after another of that private address, and wants each refused.
func flood(order string) error {
	var addr string
	var count int
	if _, err := fmt.Sscan(order, &addr, &count); err != nil {
		return err
	}
	for i := range count {
		at := netip.AddrPortFrom(netip.MustParseAddr(addr), uint16(1+i%65535))
		if _, err := net.Dial("tcp", at.String()); !errors.Is(err, syscall.ECONNREFUSED) {
			return fmt.Errorf("%s: got %w", at, err)
		}
	}
	return nil
}

// meter starts one in a box with options, and returns a function that gives it an order.
func (n *internet) meter(options ...string) (order func(line string) time.Duration, supervisor int) {
	if !n.Exists(meterName) {
		rig.Check(n.T, os.Chmod(n.Write(meterName, n.Read("/proc/self/exe")), 0o755))
	}
	cmd := n.Command(rig.Binary, append(append([]string{"run"}, options...), "--", n.Path(meterName))...)
	orders, err := cmd.StdinPipe()
	rig.Check(n.T, err)
	stdout, err := cmd.StdoutPipe()
	rig.Check(n.T, err)
	rig.Check(n.T, cmd.Start())
	n.T.Cleanup(func() {
		orders.Close()
		_ = cmd.Wait() // an order has reported a failure
	})
	answers := bufio.NewScanner(stdout)
	return func(line string) time.Duration {
		fmt.Fprintln(orders, line)
		answers.Scan()
		took, err := time.ParseDuration(answers.Text())
		rig.Check(n.T, err)
		return took
	}, cmd.Process.Pid
}

// compare returns the median milliseconds of an order with the host's network, and with the default.
func (n *internet) compare(rounds int, line string) (direct, relayed float64) {
	onHost, _ := n.meter("--net", "host")
	byDefault, _ := n.meter()
	ms := rig.Medians(rounds, func() time.Duration { return onHost(line) }, func() time.Duration { return byDefault(line) })
	return ms[0], ms[1]
}

// BenchmarkThroughput should report at least 0.7.
func BenchmarkThroughput(b *testing.B) {
	n := online(b)
	block := make([]byte, 128<<10)
	send := func(conn net.Conn) {
		for range downloadSize / len(block) {
			_, _ = conn.Write(block) // the client notices a failure
		}
	}
	go rig.ServeTCP(n.listen(":7000"), send)
	go rig.ServeTCP(listenOnHost(b, "127.0.0.1:7000"), send)
	ip(b, "link set wire0 mtu 65535") // as on a loopback
	n.inside(func() { ip(b, "link set wire1 mtu 65535") })
	onHost, _ := n.meter("--net", "host")
	byDefault, _ := n.meter()
	ms := rig.Medians(21, func() time.Duration { return onHost("download 127.0.0.1:7000") },
		func() time.Duration { return byDefault("download " + server4 + ":7000") })
	b.ReportMetric(ms[0]/ms[1], "x-loopback")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkNewConnection should report at most 0.4.
func BenchmarkNewConnection(b *testing.B) {
	n := online(b)
	go rig.ServeTCP(n.listen(":7000"), func(conn net.Conn) { fmt.Fprint(conn, "x") })
	direct, relayed := n.compare(2001, "connect "+server4+":7000")
	b.ReportMetric(relayed-direct, "ms-over-direct")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkStart should report at most 2.
func BenchmarkStart(b *testing.B) {
	w := rig.New(b)
	ms := rig.Medians(201, w.Timed(rig.Binary, "run", "--net", "host", "true"), w.Timed(rig.Binary, "run", "--net", "none", "true"), w.Timed(rig.Binary, "run", "true"))
	b.ReportMetric(ms[2]-ms[0], "ms-over-host")
	b.ReportMetric(ms[2]-ms[1], "ms-over-none")
	b.ReportMetric(0, "ns/op")
}
