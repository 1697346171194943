package netlink

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// The methods in this file need the protocol NETLINK_NETFILTER.

const (
	table    = "nsbox"
	register = unix.NFT_REG_1

	verdictDrop, verdictAccept = 0, 1
)

// chain is a chain of the output hook.
type chain struct {
	name, kind string
	priority   int32
}

var (
	screening   = chain{"screen", "filter", -300} // before connection tracking
	translating = chain{"output", "nat", 0}
)

// MovePort sends TCP connections for from to another port of the same address:
//
//	ip daddr ADDRESS tcp dport PORT dnat to :TO
func (c *Conn) MovePort(from netip.AddrPort, to uint16) error {
	addr := from.Addr()
	toPort := holds(unix.NFT_PAYLOAD_TRANSPORT_HEADER, 2, binary.BigEndian.AppendUint16(nil, from.Port()))
	isTCP := meta(unix.NFT_META_L4PROTO, unix.NFT_CMP_EQ, []byte{unix.IPPROTO_TCP})
	return c.commit(translating.add(addr, slices.Concat(isTCP, goesTo(addr), toPort, changePort(addr, to))))
}

// Intercept takes all that a namespace sends to other addresses than its loopback
// and own, which has one address for each family. TCP connections wait in the
// [Queue], and then go to the port open, or to closed if they were refused. Any
// other packet is dropped, which its sender sees as EPERM.
//
//	chain screen:  ip daddr { 127.0.0.0/8, OWN } accept
//	               meta l4proto != tcp drop
//	               tcp flags & (syn | ack) == syn queue bypass
//	chain output:  ip daddr { 127.0.0.0/8, OWN } accept
//	               meta mark REFUSED dnat to :CLOSED
//	               dnat to :OPEN
//
// A kernel may have the queue for iptables, for nftables or not at all.
func (c *Conn) Intercept(own []netip.Addr, open, closed uint16) (queued bool, err error) {
	for _, queue := range [][]byte{iptablesQueue(), nftablesQueue(), nil} {
		var messages []message
		for _, addr := range own {
			messages = append(messages, interception(addr, open, closed, queue)...)
		}
		if err = c.commit(messages); err == nil {
			return queue != nil, nil
		}
	}
	return false, err
}

func interception(own netip.Addr, open, closed uint16, queue []byte) []message {
	toLoopback := holds(unix.NFT_PAYLOAD_NETWORK_HEADER, 16, []byte{127})
	if own.Is6() {
		toLoopback = goesTo(netip.IPv6Loopback())
	}
	accept := verdict(verdictAccept)
	local := [][]byte{slices.Concat(toLoopback, accept), slices.Concat(goesTo(own), accept)}
	isNotTCP := meta(unix.NFT_META_L4PROTO, unix.NFT_CMP_NEQ, []byte{unix.IPPROTO_TCP})
	screen := append(slices.Clone(local), slices.Concat(isNotTCP, verdict(verdictDrop)))
	if queue != nil {
		screen = append(screen, slices.Concat(isFirstPacket(), queue))
	}
	isRefused := meta(unix.NFT_META_MARK, unix.NFT_CMP_EQ, binary.NativeEndian.AppendUint32(nil, refusedMark))
	translate := append(local, slices.Concat(isRefused, changePort(own, closed)), changePort(own, open))
	return append(screening.add(own, screen...), translating.add(own, translate...)...)
}

// add returns the messages that append rules to ch, for the family of addr.
func (ch chain) add(addr netip.Addr, rules ...[]byte) []message {
	create := func(kind, flags uint16, attributes ...[]byte) message {
		return message{unix.NFNL_SUBSYS_NFTABLES<<8 | kind, unix.NLM_F_CREATE | flags, append([]byte{family(addr), 0, 0, 0}, slices.Concat(attributes...)...)}
	}
	messages := []message{
		create(unix.NFT_MSG_NEWTABLE, 0, text(unix.NFTA_TABLE_NAME, table)),
		create(unix.NFT_MSG_NEWCHAIN, 0, text(unix.NFTA_CHAIN_TABLE, table), text(unix.NFTA_CHAIN_NAME, ch.name), text(unix.NFTA_CHAIN_TYPE, ch.kind),
			nested(unix.NFTA_CHAIN_HOOK, number(unix.NFTA_HOOK_HOOKNUM, unix.NF_INET_LOCAL_OUT), number(unix.NFTA_HOOK_PRIORITY, uint32(ch.priority)))),
	}
	for _, rule := range rules {
		messages = append(messages, create(unix.NFT_MSG_NEWRULE, unix.NLM_F_APPEND,
			text(unix.NFTA_RULE_TABLE, table), text(unix.NFTA_RULE_CHAIN, ch.name), nested(unix.NFTA_RULE_EXPRESSIONS, rule)))
	}
	return messages
}

// commit applies all of messages, or none.
func (c *Conn) commit(messages []message) error {
	batch := []byte{0, 0, 0, unix.NFNL_SUBSYS_NFTABLES}
	messages[len(messages)-1].flags |= unix.NLM_F_ACK
	return c.exchange(nil, slices.Concat([]message{{unix.NFNL_MSG_BATCH_BEGIN, 0, batch}}, messages, []message{{unix.NFNL_MSG_BATCH_END, 0, batch}})...)
}

// The functions below each return the expressions for one part of a rule.

func isFirstPacket() []byte {
	const flagsOffset, syn, ack = 13, 0x02, 0x10
	masked := expression("bitwise", number(unix.NFTA_BITWISE_SREG, register), number(unix.NFTA_BITWISE_DREG, register),
		number(unix.NFTA_BITWISE_LEN, 1), value(unix.NFTA_BITWISE_MASK, []byte{syn | ack}), value(unix.NFTA_BITWISE_XOR, []byte{0}))
	return slices.Concat(load(unix.NFT_PAYLOAD_TRANSPORT_HEADER, flagsOffset, 1), masked, compare(unix.NFT_CMP_EQ, []byte{syn}))
}

func goesTo(addr netip.Addr) []byte {
	if addr.Is6() {
		return holds(unix.NFT_PAYLOAD_NETWORK_HEADER, 24, addr.AsSlice())
	}
	return holds(unix.NFT_PAYLOAD_NETWORK_HEADER, 16, addr.AsSlice())
}

func meta(key, operator uint32, b []byte) []byte {
	return append(expression("meta", number(unix.NFTA_META_DREG, register), number(unix.NFTA_META_KEY, key)), compare(operator, b)...)
}

// holds matches a packet that has the bytes b at an offset in one of its headers.
func holds(header, offset uint32, b []byte) []byte {
	return append(load(header, offset, uint32(len(b))), compare(unix.NFT_CMP_EQ, b)...)
}

func load(header, offset, size uint32) []byte {
	return expression("payload", number(unix.NFTA_PAYLOAD_DREG, register), number(unix.NFTA_PAYLOAD_BASE, header),
		number(unix.NFTA_PAYLOAD_OFFSET, offset), number(unix.NFTA_PAYLOAD_LEN, size))
}

func compare(operator uint32, b []byte) []byte {
	return expression("cmp", number(unix.NFTA_CMP_SREG, register), number(unix.NFTA_CMP_OP, operator), value(unix.NFTA_CMP_DATA, b))
}

func changePort(addr netip.Addr, to uint16) []byte {
	return append(expression("immediate", number(unix.NFTA_IMMEDIATE_DREG, register), value(unix.NFTA_IMMEDIATE_DATA, binary.BigEndian.AppendUint16(nil, to))),
		expression("nat", number(unix.NFTA_NAT_TYPE, unix.NFT_NAT_DNAT), number(unix.NFTA_NAT_FAMILY, uint32(family(addr))),
			number(unix.NFTA_NAT_REG_PROTO_MIN, register))...)
}

func verdict(code uint32) []byte {
	return expression("immediate", number(unix.NFTA_IMMEDIATE_DREG, unix.NFT_REG_VERDICT),
		nested(unix.NFTA_IMMEDIATE_DATA, nested(unix.NFTA_DATA_VERDICT, number(unix.NFTA_VERDICT_CODE, code))))
}

func iptablesQueue() []byte {
	const revision, queues = 3, 1
	info, _ := binary.Append(nil, binary.NativeEndian, []uint16{queueNumber, queues, unix.NFT_QUEUE_FLAG_BYPASS, 0}) // struct xt_NFQ_info_v3
	return expression("target", text(unix.NFTA_TARGET_NAME, "NFQUEUE"), number(unix.NFTA_TARGET_REV, revision), attribute(unix.NFTA_TARGET_INFO, info))
}

func nftablesQueue() []byte {
	return expression("queue", attribute(unix.NFTA_QUEUE_NUM, []byte{0, queueNumber}), attribute(unix.NFTA_QUEUE_FLAGS, []byte{0, unix.NFT_QUEUE_FLAG_BYPASS}))
}

func expression(name string, attributes ...[]byte) []byte {
	return nested(unix.NFTA_LIST_ELEM, text(unix.NFTA_EXPR_NAME, name), nested(unix.NFTA_EXPR_DATA, attributes...))
}

func value(kind uint16, b []byte) []byte { return nested(kind, attribute(unix.NFTA_DATA_VALUE, b)) }

func nested(kind uint16, attributes ...[]byte) []byte {
	return attribute(kind|unix.NLA_F_NESTED, attributes...)
}

func number(kind uint16, n uint32) []byte {
	return attribute(kind, binary.BigEndian.AppendUint32(nil, n))
}

func text(kind uint16, s string) []byte { return attribute(kind, []byte(s), []byte{0}) }
