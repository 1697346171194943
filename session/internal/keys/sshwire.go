package keys

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"

	"golang.org/x/crypto/cryptobyte"
)

// The messages of the SSH agent protocol that a login needs.
const (
	msgFailure      = 5
	msgSuccess      = 6
	msgListKeys     = 11
	msgKeys         = 12
	msgSign         = 13
	msgExtension    = 27
	msgAuthenticate = 50 // starts the data that a login signs (RFC 4252)

	maxMessage = 256 << 10 // as in OpenSSH
)

func readMessage(from io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(from, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size == 0 || size > maxMessage {
		return nil, fmt.Errorf("a message of %d bytes for the SSH agent", size)
	}
	message := make([]byte, size)
	_, err := io.ReadFull(from, message)
	return message, err
}

func appendField(to, field []byte) []byte {
	return append(binary.BigEndian.AppendUint32(to, uint32(len(field))), field...)
}

// call sends a message to an agent, and returns its reply. An agent that has gone refuses.
func call(agent net.Conn, message []byte) []byte {
	if _, err := agent.Write(appendField(nil, message)); err == nil {
		if reply, err := readMessage(agent); err == nil {
			return reply
		}
	}
	return []byte{msgFailure}
}

// readFields reads strings, each after its length.
func readFields(from *cryptobyte.String, fields ...*[]byte) bool {
	for _, field := range fields {
		var size uint32
		if !from.ReadUint32(&size) || !from.ReadBytes(field, int(size)) {
			return false
		}
	}
	return true
}

// binding is ssh's claim that it has agreed on a session with the holder of a host key.
type binding struct{ hostKey, session []byte }

// parseBinding reads session-bind@openssh.com. It refuses one that is for a forwarded agent.
func parseBinding(message []byte) (b binding, ok bool) {
	var name, signature []byte
	rest := cryptobyte.String(message[1:])
	ok = readFields(&rest, &name, &b.hostKey, &b.session, &signature)
	return b, ok && string(name) == "session-bind@openssh.com" && bytes.Equal(rest, []byte{0})
}

// login is a request to sign in to a server.
type login struct {
	key, session, user []byte
	hostKey            []byte // nil in the older method, which does not repeat it
}

// parseLogin refuses a request to sign anything but a login with that same key.
func parseLogin(message []byte) (l login, ok bool) {
	var data, service, method, algorithm, key []byte
	rest := cryptobyte.String(message[1:])
	if !readFields(&rest, &l.key, &data) || len(rest) != 4 { // the flags remain
		return l, false
	}
	rest = data
	var kind, signed uint8
	complete := readFields(&rest, &l.session) && rest.ReadUint8(&kind) &&
		readFields(&rest, &l.user, &service, &method) && rest.ReadUint8(&signed) && readFields(&rest, &algorithm, &key)
	if string(method) == "publickey-hostbound-v00@openssh.com" {
		complete = complete && readFields(&rest, &l.hostKey)
	} else if string(method) != "publickey" {
		return l, false
	}
	isLogin := kind == msgAuthenticate && signed == 1 && string(service) == "ssh-connection"
	return l, complete && rest.Empty() && isLogin && bytes.Equal(key, l.key)
}

// listKeys returns an agent's public keys.
func listKeys(agent net.Conn) (keys [][]byte) {
	reply := call(agent, []byte{msgListKeys})
	rest := cryptobyte.String(reply[1:])
	var key, comment []byte
	for ok := reply[0] == msgKeys && rest.Skip(4); ok && readFields(&rest, &key, &comment); {
		keys = append(keys, key)
	}
	return keys
}

// sameKey compares a key as the protocol has it with one in a file, as "TYPE BASE64".
func sameKey(key []byte, text string) bool {
	fields := strings.Fields(text)
	return len(fields) >= 2 && fields[1] == base64.StdEncoding.EncodeToString(key)
}
