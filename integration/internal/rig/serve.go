//go:build linux

package rig

import "net"

// ServeTCP runs handle for each connection to l, until l is closed.
func ServeTCP(l net.Listener, handle func(net.Conn)) {
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}
