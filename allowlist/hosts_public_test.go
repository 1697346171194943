package allowlist

import (
	"net/netip"
	"strings"
	"testing"
)

func TestIsPublic(t *testing.T) {
	for want, list := range map[bool]string{
		true: "11.0.0.1 172.32.0.1 100.128.0.1 198.18.0.2 2600::1 ::ffff:11.0.0.1 64:ff9b::b00:1",
		false: "0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.1 169.254.0.1 172.16.0.1 192.168.0.1 224.0.0.1 255.255.255.255 :: ::1 fd00::1 " +
			"fe80::1%lo 2600::1%lo fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::b00:1 2002:a00:1:: 2001::1",
	} {
		for addr := range strings.FieldsSeq(list) {
			if IsPublic(netip.MustParseAddr(addr)) != want {
				t.Errorf("%s: want %v", addr, want)
			}
		}
	}
}
