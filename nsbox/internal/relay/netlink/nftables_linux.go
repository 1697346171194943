package netlink

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// MovePort sends TCP connections for from to another port of the same address:
//
//	ip daddr ADDRESS tcp dport PORT dnat to :TO
//
// The protocol of c is NETLINK_NETFILTER.
func (c *Conn) MovePort(from netip.AddrPort, to uint16) error {
	const table, chain, register = "nsbox", "output", unix.NFT_REG_1
	addr := from.Addr()
	addrOffset := uint32(16)
	if addr.Is6() {
		addrOffset = 24
	}
	value := func(kind uint16, b []byte) []byte { return nested(kind, attribute(unix.NFTA_DATA_VALUE, b)) }
	equals := func(b []byte) []byte {
		return expression("cmp", number(unix.NFTA_CMP_SREG, register), number(unix.NFTA_CMP_OP, unix.NFT_CMP_EQ), value(unix.NFTA_CMP_DATA, b))
	}
	holds := func(header, offset uint32, b []byte) []byte {
		return append(expression("payload", number(unix.NFTA_PAYLOAD_DREG, register), number(unix.NFTA_PAYLOAD_BASE, header),
			number(unix.NFTA_PAYLOAD_OFFSET, offset), number(unix.NFTA_PAYLOAD_LEN, uint32(len(b)))), equals(b)...)
	}
	rule := nested(unix.NFTA_RULE_EXPRESSIONS,
		expression("meta", number(unix.NFTA_META_DREG, register), number(unix.NFTA_META_KEY, unix.NFT_META_L4PROTO)),
		equals([]byte{unix.IPPROTO_TCP}),
		holds(unix.NFT_PAYLOAD_NETWORK_HEADER, addrOffset, addr.AsSlice()),
		holds(unix.NFT_PAYLOAD_TRANSPORT_HEADER, 2, binary.BigEndian.AppendUint16(nil, from.Port())),
		expression("immediate", number(unix.NFTA_IMMEDIATE_DREG, register), value(unix.NFTA_IMMEDIATE_DATA, binary.BigEndian.AppendUint16(nil, to))),
		expression("nat", number(unix.NFTA_NAT_TYPE, unix.NFT_NAT_DNAT), number(unix.NFTA_NAT_FAMILY, uint32(family(addr))),
			number(unix.NFTA_NAT_REG_PROTO_MIN, register)))

	create := func(kind, flags uint16, attributes ...[]byte) message {
		return message{unix.NFNL_SUBSYS_NFTABLES<<8 | kind, unix.NLM_F_CREATE | flags, append([]byte{family(addr), 0, 0, 0}, slices.Concat(attributes...)...)}
	}
	batch := []byte{0, 0, 0, unix.NFNL_SUBSYS_NFTABLES}
	return c.exchange(nil,
		message{unix.NFNL_MSG_BATCH_BEGIN, 0, batch},
		create(unix.NFT_MSG_NEWTABLE, 0, text(unix.NFTA_TABLE_NAME, table)),
		create(unix.NFT_MSG_NEWCHAIN, 0, text(unix.NFTA_CHAIN_TABLE, table), text(unix.NFTA_CHAIN_NAME, chain), text(unix.NFTA_CHAIN_TYPE, "nat"),
			nested(unix.NFTA_CHAIN_HOOK, number(unix.NFTA_HOOK_HOOKNUM, unix.NF_INET_LOCAL_OUT), number(unix.NFTA_HOOK_PRIORITY, 0))),
		create(unix.NFT_MSG_NEWRULE, unix.NLM_F_APPEND|unix.NLM_F_ACK, text(unix.NFTA_RULE_TABLE, table), text(unix.NFTA_RULE_CHAIN, chain), rule),
		message{unix.NFNL_MSG_BATCH_END, 0, batch})
}

func expression(name string, attributes ...[]byte) []byte {
	return nested(unix.NFTA_LIST_ELEM, text(unix.NFTA_EXPR_NAME, name), nested(unix.NFTA_EXPR_DATA, attributes...))
}

func nested(kind uint16, attributes ...[]byte) []byte {
	return attribute(kind|unix.NLA_F_NESTED, attributes...)
}

func number(kind uint16, n uint32) []byte {
	return attribute(kind, binary.BigEndian.AppendUint32(nil, n))
}

func text(kind uint16, s string) []byte { return attribute(kind, []byte(s), []byte{0}) }
