package relay

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// nameserverTime is how long one of the host's nameservers has for an answer.
const nameserverTime = 4 * time.Second

// askNameservers returns the answer of the host's nameservers to a question, or nil. The
// query is built anew, so that a box cannot send them anything else, such as a DNS update.
func askNameservers(ctx context.Context, network string, id uint16, q dnsmessage.Question) (reply []byte) {
	query, err := (&dnsmessage.Message{Header: dnsmessage.Header{ID: id, RecursionDesired: true}, Questions: []dnsmessage.Question{q}}).Pack()
	if err != nil || q.Type == dnsmessage.TypeAXFR {
		return nil
	}
	conf, _ := os.ReadFile("/etc/resolv.conf") // without the file, the C library asks the loopback
	for _, server := range nameservers(string(conf)) {
		answer, err := askNameserver(ctx, network, server, query)
		if err != nil {
			continue
		}
		header, err := new(dnsmessage.Parser).Start(answer)
		if err != nil || header.ID != id || !header.Response {
			continue
		}
		if reply = answer; header.RCode == dnsmessage.RCodeSuccess || header.RCode == dnsmessage.RCodeNameError {
			break
		}
	}
	return reply
}

func askNameserver(ctx context.Context, network string, server netip.Addr, query []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, nameserverTime)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, network, netip.AddrPortFrom(server, 53).String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if network == "tcp" {
		if err := writeFramed(conn, query); err != nil {
			return nil, err
		}
		return readFramed(conn)
	}
	if _, err := conn.Write(query); err != nil {
		return nil, err
	}
	answer := make([]byte, maxPacket)
	n, err := conn.Read(answer)
	return answer[:n], err
}

// nameservers reads a resolv.conf as the C library does.
func nameservers(conf string) (servers []netip.Addr) {
	const most = 3
	for line := range strings.Lines(conf) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "nameserver" && len(servers) < most {
			if addr, err := netip.ParseAddr(words[1]); err == nil {
				servers = append(servers, addr)
			}
		}
	}
	if servers == nil {
		return []netip.Addr{loopback4()}
	}
	return servers
}

// readFramed reads a DNS message from TCP, where its length comes first (RFC 1035, 4.2.2).
func readFramed(conn io.Reader) ([]byte, error) {
	var size uint16
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	message := make([]byte, size)
	_, err := io.ReadFull(conn, message)
	return message, err
}

func writeFramed(conn io.Writer, message []byte) error {
	_, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(message))), message...))
	return err
}
