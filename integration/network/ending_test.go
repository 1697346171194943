//go:build linux

package network

import (
	"io"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestLastBytesReachASlowReader(t *testing.T) {
	t.Parallel()
	server, received := listen(t, "127.0.0.1:7000"), make(chan int64, 1)
	go func() {
		var total int64
		conn, err := server.Accept()
		for n := int64(0); err == nil; total += n {
			time.Sleep(50 * time.Millisecond)
			n, err = io.CopyN(io.Discard, conn, 100_000)
		}
		received <- total
	}()
	rig.New(t).Box("head -c 12000000 /dev/zero >/dev/tcp/127.0.0.1/7000", "--net", "allow", "--host-port", "7000").OK().Quiet()
	if total := <-received; total != 12_000_000 {
		t.Errorf("%d bytes arrived", total)
	}
}

func TestUndeliveredBytesAreReported(t *testing.T) {
	t.Parallel()
	server := listen(t, "127.0.0.1:7001")
	rig.New(t).Box("timeout 1 cat /dev/zero >/dev/tcp/127.0.0.1/7001", "--net", "allow", "--host-port", "7001").Exits(124).Says("were reset")
	conn, err := server.Accept()
	rig.Check(t, err)
	defer conn.Close()
	if _, err := io.Copy(io.Discard, conn); err == nil {
		t.Error("the cut stream ended like a whole one")
	}
}
