package keys

import (
	"bytes"
	"encoding/base64"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func fields(values ...string) (data []byte) {
	for _, value := range values {
		data = appendField(data, []byte(value))
	}
	return data
}

func signRequest(key string, data []byte) []byte {
	return slices.Concat([]byte{msgSign}, fields(key, string(data)), make([]byte, 4))
}

func loginData(session, user, key, hostKey string) []byte {
	return slices.Concat(fields(session), []byte{msgAuthenticate}, fields(user, "ssh-connection", "publickey-hostbound-v00@openssh.com"),
		[]byte{1}, fields("ssh-ed25519", key, hostKey))
}

func bindRequest(hostKey, session, signature string, forwarded byte) []byte {
	return slices.Concat([]byte{msgExtension}, fields("session-bind@openssh.com", hostKey, session, signature), []byte{forwarded})
}

// newConversation has a private agent behind it that holds the key "mine", takes
// only the signature "good" on a session, and does anything else that it is asked.
func newConversation(t *testing.T) *conversation {
	near, far := net.Pipe()
	t.Cleanup(func() { near.Close() })
	go func() {
		for {
			request, err := readMessage(far)
			if err != nil {
				return
			}
			reply := []byte{msgSuccess}
			if request[0] == msgListKeys {
				reply = append([]byte{msgKeys, 0, 0, 0, 1}, fields("mine", "comment")...)
			} else if request[0] == msgExtension && !bytes.Contains(request, []byte("good")) {
				reply = []byte{msgFailure}
			}
			_, _ = far.Write(appendField(nil, reply))
		}
	}()
	host := &SSHHost{User: "git", hostKeys: []string{"ssh-ed25519 " + base64.StdEncoding.EncodeToString([]byte("host"))}}
	return &conversation{SSHAgent: &SSHAgent{host: host, log: func(string) {}}, private: near}
}

func TestOnlyABoundLoginIsSigned(t *testing.T) {
	bind, login := bindRequest("host", "s", "good", 0), signRequest("mine", loginData("s", "git", "mine", "host"))
	for name, requests := range map[string][][]byte{
		"signed":              {bind, login},
		"unbound":             {login},
		"another host":        {bindRequest("other", "s", "good", 0), signRequest("mine", loginData("s", "git", "mine", "other"))},
		"a forged session":    {bindRequest("host", "s", "forged", 0), login},
		"a forwarded agent":   {bindRequest("host", "s", "good", 1), login},
		"another session":     {bind, signRequest("mine", loginData("t", "git", "mine", "host"))},
		"a second session":    {bind, bindRequest("host", "t", "good", 0), signRequest("mine", loginData("t", "git", "mine", "host"))},
		"another host's name": {bind, signRequest("mine", loginData("s", "git", "mine", "other"))},
		"another user":        {bind, signRequest("mine", loginData("s", "root", "mine", "host"))},
		"another key":         {bind, signRequest("work", loginData("s", "git", "work", "host"))},
		"more data":           {bind, signRequest("mine", append(loginData("s", "git", "mine", "host"), 0))},
		"other data":          {bind, signRequest("mine", []byte("SSHSIG"))},
	} {
		c, reply := newConversation(t), []byte(nil)
		for _, request := range requests {
			reply = c.answer(request)
		}
		if (reply[0] != msgFailure) != (name == "signed") {
			t.Errorf("%s: got a reply of type %d", name, reply[0])
		}
	}
}

func FuzzAgent(f *testing.F) {
	f.Add(signRequest("mine", loginData("s", "git", "mine", "host")))
	f.Add(bindRequest("host", "t", "good", 0))
	f.Add([]byte{19}) // remove all keys
	f.Fuzz(func(t *testing.T, request []byte) {
		if len(request) == 0 || request[0] == msgListKeys {
			return
		}
		c := newConversation(t)
		c.answer(bindRequest("host", "s", "good", 0))
		start := slices.Concat(fields("s"), []byte{msgAuthenticate}, fields("git", "ssh-connection"))
		isLogin := request[0] == msgSign && len(request) > 13 && bytes.HasPrefix(request[13:], start)
		if c.answer(request)[0] != msgFailure && !isLogin {
			t.Fatalf("the agent was asked %q", request)
		}
	})
}

func FuzzObjectKind(f *testing.F) {
	name, person := strings.Repeat("a", 40), " A <a@b> 1 +0000\n"
	for object, kind := range map[string]string{
		"tree " + name + "\nparent " + name + "\nauthor" + person + "committer" + person + "\nhello": "commit",
		"object " + name + "\ntype commit\ntag v1\ntagger" + person + "\nhello":                      "tag",
		"tree " + name + "\n\nPay the bearer":                                                        "",
		"certificate version 0.1\npusher" + person + "\n":                                            "",
	} {
		if got := objectKind([]byte(object)); got != kind {
			f.Errorf("%q is taken for %q", object, got)
		}
		f.Add([]byte(object))
	}
	commitOrTag := regexp.MustCompile(`\A(tree [0-9a-f]+\n(parent .*\n)*author .*\ncommitter |object [0-9a-f]+\ntype .*\ntag .*\ntagger )`)
	f.Fuzz(func(t *testing.T, data []byte) {
		if objectKind(data) != "" && !commitOrTag.Match(data) {
			t.Fatalf("%q would be signed", data)
		}
	})
}
