package account

import (
	"fmt"
	"slices"
	"strings"
)

// In a box, what belongs to anyone else shows this id.
const overflowID = 65534

var oneField = strings.NewReplacer(":", "_", "\n", "_")

// Passwd returns an /etc/passwd in which the user has this home and shell.
func (a Account) Passwd(home, shell string) string {
	text := fmt.Sprintf("%s:x:%d:%d:%s:%s:%s\n", a.Name, a.UID, a.GID, a.FullName, oneField.Replace(home), oneField.Replace(shell))
	if a.UID != 0 {
		text = "root:x:0:0:root:/root:/bin/sh\n" + text
	}
	if a.UID != overflowID {
		text += "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n"
	}
	return text
}

// Groups returns an /etc/group with the user's own group.
func (a Account) Groups() string {
	text := fmt.Sprintf("%s:x:%d:\n", a.Group, a.GID)
	if a.GID != 0 {
		text = "root:x:0:\n" + text
	}
	if a.GID != overflowID {
		text += "nogroup:x:65534:\n"
	}
	return text
}

// Hosts returns the text of an /etc/hosts with a loopback address for each of
// names that it lacks.
func Hosts(text string, names ...string) string {
	for _, name := range names {
		if len(strings.Fields(name)) == 1 && !lists(text, name) {
			text = strings.TrimPrefix(strings.TrimSuffix(text, "\n")+"\n127.0.0.1 "+strings.TrimSpace(name)+"\n", "\n")
		}
	}
	return text
}

func lists(hosts, name string) bool {
	for line := range strings.Lines(hosts) {
		line, _, _ = strings.Cut(line, "#")
		if strings.Contains(line, name) && slices.Contains(strings.Fields(line), name) {
			return true
		}
	}
	return false
}
