package allowlist

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
)

// SplitHost reads HOST or HOST:PORT. It returns a name in lower case without a
// final dot, or an address in its shortest form, and zero for a missing port.
func SplitHost(s string) (host string, port int, err error) {
	if host, port, err = splitHost(s); err != nil {
		return "", 0, badHost(s, err)
	}
	return host, port, nil
}

func badHost(s string, cause error) error {
	return hint.Errorf("bad host %q: %w", s, cause).
		Hint("write example.com, *.example.com, example.com:8443, 192.0.2.7:22 or [2001:db8::7]:22")
}

func splitHost(s string) (host string, port int, err error) {
	if strings.Contains(s, "/") {
		return "", 0, errors.New("a URL or a range of addresses is not a host")
	}
	if i := strings.LastIndexByte(s, ':'); i > 0 && (s[i-1] == ']' || strings.Count(s, ":") == 1) {
		n, err := strconv.ParseUint(s[i+1:], 10, 16)
		if err != nil || n == 0 {
			return "", 0, errors.New("the port is not a number from 1 to 65535")
		}
		s, port = s[:i], int(n)
	}
	literal := s
	if strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") {
		literal = s[1 : len(s)-1]
	}
	if addr, err := netip.ParseAddr(literal); err == nil {
		if addr.Zone() != "" || addr.Unmap().IsUnspecified() || addr.IsMulticast() {
			return "", 0, errors.New("the address is not that of one machine")
		}
		return addr.Unmap().String(), port, nil
	}
	s = strings.TrimSuffix(s, ".")
	if err := checkHostName(s); err != nil {
		return "", 0, err
	}
	return strings.ToLower(s), port, nil
}

func checkHostName(name string) error {
	if len(name) > 253 {
		return errors.New("the name is longer than 253 characters")
	}
	for _, c := range name {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '-', c == '_', c == '.':
		case c == '*':
			return errors.New("a wildcard is *. at the start, before a domain")
		case c > 127:
			return errors.New("an international name must be in its xn-- form")
		default:
			return fmt.Errorf("a name cannot hold %q", c)
		}
	}
	var last string
	for last = range strings.SplitSeq(name, ".") {
		if last == "" || len(last) > 63 {
			return errors.New("each part of a name has 1 to 63 characters")
		}
	}
	// The C library reads 127.1 and 0x7f000001 as addresses.
	if digits, hex := strings.CutPrefix(strings.ToLower(last), "0x"); strings.Trim(digits, "0123456789") == "" ||
		hex && strings.Trim(digits, "0123456789abcdef") == "" {
		return errors.New("it is neither a name nor a whole address")
	}
	return nil
}
