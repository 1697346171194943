package netlink

import (
	"encoding/binary"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// The names of linux/netfilter/nfnetlink_queue.h, which x/sys lacks.
const (
	nfqnlMsgPacket, nfqnlMsgVerdict, nfqnlMsgConfig      = 0, 1, 2
	nfqaPacketHdr, nfqaVerdictHdr, nfqaMark, nfqaPayload = 1, 2, 3, 10
	nfqaCfgCmd, nfqaCfgParams, nfqaCfgMask, nfqaCfgFlags = 1, 2, 4, 5
	nfqnlCfgCmdBind, nfqnlCopyPacket, nfqaCfgFailOpen    = 1, 2, 1
)

const (
	queueNumber = 0
	refusedMark = 1
	copiedBytes = 64 // enough to hold the ports after any IPv4 header
)

// Queue holds the first packet of each connection that [Conn.Intercept] takes. If it
// is full, a packet goes on as if accepted. Any goroutine may give a verdict.
type Queue struct {
	file   *os.File
	buffer []byte
}

// Attempt is a connection that waits for a verdict. Its addresses are zero if the
// packet could not be read.
type Attempt struct {
	From, To netip.AddrPort
	id       uint32
}

// OpenQueue makes the queue with a socket from socket.
func OpenQueue(socket func(domain, typ, proto int) (int, error)) (*Queue, error) {
	c, err := Open(socket, unix.NETLINK_NETFILTER)
	if err != nil {
		return nil, err
	}
	_ = unix.SetsockoptInt(c.fd, unix.SOL_NETLINK, unix.NETLINK_NO_ENOBUFS, 1) // a full queue is no error
	_ = unix.SetsockoptInt(c.fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 1<<20)       // the kernel may give less
	config := queueMessage(nfqnlMsgConfig, attribute(nfqaCfgCmd, []byte{nfqnlCfgCmdBind, 0, 0, 0}),
		attribute(nfqaCfgParams, []byte{0, 0, 0, copiedBytes, nfqnlCopyPacket}),
		number(nfqaCfgMask, nfqaCfgFailOpen), number(nfqaCfgFlags, nfqaCfgFailOpen))
	if err = c.change(config); err == nil {
		err = unix.SetNonblock(c.fd, true)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return &Queue{file: os.NewFile(uintptr(c.fd), "queue"), buffer: c.buffer}, nil
}

// Close ends a call of Next.
func (q *Queue) Close() error { return q.file.Close() }

// Next waits for an attempt.
func (q *Queue) Next() (Attempt, error) {
	for {
		n, err := q.file.Read(q.buffer)
		if err != nil {
			return Attempt{}, err
		}
		// The kernel sends each packet by itself. Any other message is about a late verdict.
		messages, _ := syscall.ParseNetlinkMessage(q.buffer[:n])
		if len(messages) > 0 && messages[0].Header.Type == unix.NFNL_SUBSYS_QUEUE<<8|nfqnlMsgPacket {
			return parseAttempt(messages[0].Data), nil
		}
	}
}

func parseAttempt(body []byte) (a Attempt) {
	const sizeofNfgenmsg = 4
	for rest := body[min(sizeofNfgenmsg, len(body)):]; len(rest) >= unix.SizeofNlAttr; {
		size := int(binary.NativeEndian.Uint16(rest))
		if size < unix.SizeofNlAttr || size > len(rest) {
			break
		}
		switch kind, data := binary.NativeEndian.Uint16(rest[2:]), rest[unix.SizeofNlAttr:size]; {
		case kind == nfqaPacketHdr && len(data) >= 4:
			a.id = binary.BigEndian.Uint32(data)
		case kind == nfqaPayload:
			a.From, a.To = Endpoints(data)
		}
		rest = rest[min((size+3)&^3, len(rest)):]
	}
	return a
}

// Endpoints returns the sender and the receiver of the TCP segment in an IP packet, or zeros.
func Endpoints(packet []byte) (from, to netip.AddrPort) {
	var addrs []byte
	var segment int
	switch {
	case len(packet) >= 20 && packet[0]>>4 == 4:
		addrs, segment = packet[12:20], int(packet[0]&15)*4
	case len(packet) >= 40 && packet[0]>>4 == 6 && packet[6] == unix.IPPROTO_TCP:
		addrs, segment = packet[8:40], 40
	}
	if addrs == nil || len(packet) < segment+4 {
		return from, to
	}
	source, _ := netip.AddrFromSlice(addrs[:len(addrs)/2])
	target, _ := netip.AddrFromSlice(addrs[len(addrs)/2:])
	return netip.AddrPortFrom(source, binary.BigEndian.Uint16(packet[segment:])), netip.AddrPortFrom(target, binary.BigEndian.Uint16(packet[segment+2:]))
}

// Accept lets the attempt go on to the open port.
func (q *Queue) Accept(a Attempt) { q.decide(a, verdictAccept, 0) }

// Refuse sends the attempt to the closed port.
func (q *Queue) Refuse(a Attempt) { q.decide(a, verdictAccept, refusedMark) }

// Drop discards the packet, which its sender will repeat.
func (q *Queue) Drop(a Attempt) { q.decide(a, verdictDrop, 0) }

func (q *Queue) decide(a Attempt, code, mark uint32) {
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, code), a.id)
	// This fails once the queue is closed, and the kernel has then dropped the packet.
	_, _ = q.file.Write(encode(0, queueMessage(nfqnlMsgVerdict, attribute(nfqaVerdictHdr, header), number(nfqaMark, mark))))
}

func queueMessage(kind uint16, attributes ...[]byte) message {
	return message{kind: unix.NFNL_SUBSYS_QUEUE<<8 | kind, body: append([]byte{unix.AF_UNSPEC, 0, 0, queueNumber}, slices.Concat(attributes...)...)}
}
