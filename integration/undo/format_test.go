//go:build linux

package undo

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

// These bytes are format 1, which users have on disk. Do not update them.
const (
	helloSum = "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03"
	owners   = "\xe8\x07\xe8\x07" // 1000 and 1000

	manifest = "\x01." + "\xed\x83\x01" + owners + "\x00" + "\x04" + // a folder, 0755, with four entries
		"\x05empty" + "\xc0\x83\x01" + owners + "\x00" + "\x00" + // a folder, 0700
		"\x05hello" + "\xa0\x83\x02" + owners + "\x00" + // a file, 0640
		"\x06" + "\x80\x94\xeb\xdc\x03" + "\x00" + "\x07" + // size, an mtime of one second, ctime, inode
		"\x58\x91\xb5\xb5\x22\xd5\xdf\x08\x6d\x0f\xf0\xb1\x10\xfb\xd9\xd2\x1b\xb4\xfc\x71\x63\xaf\x34\xd0\x82\x86\xa2\xe8\x46\xf6\xbe\x03" +
		"\x04link" + "\xff\xc3\x02" + owners + "\x00" + "\x05hello" +
		"\x0cnode_modules" + "\xed\x83\x01" + owners + "\x01" + "\x00" // left out as rebuildable

	sessionRecord = "start 1700000000000000000 0 \"claude\"\nend 1700000060000000000 0 0 3 0\n"
)

func TestFormat1(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `mkdir node_modules`)
	const state = "~/.local/state/nsbox/"
	key, tree := sha256.Sum256([]byte(w.Project)), sha256.Sum256([]byte(manifest))
	store := fmt.Sprintf("%ssnapshots/%x/", state, key[:16])
	w.Write(state+"format", "nsbox-state 1\n")
	w.Write(store+"format", "nsbox snapshots 1\n"+w.Project+"\n")
	w.Write(store+"objects/"+helloSum, "hello\n")
	w.Write(fmt.Sprintf("%sobjects/%x", store, tree), manifest)
	w.Write(fmt.Sprintf("%ssessions/7-%x", store, tree), sessionRecord)
	w.Write(state+"git/kept/20231114-221320-1/1-pre-commit", "a hook")

	w.Setenv("TZ", "UTC")
	w.Nsbox("sessions").OK().Says("7   2023-11-14 22:13:20  claude  0 files changed, 0 added, 3 deleted")
	w.Nsbox("gc").OK().Quiet().Says("kept 1 session")
	w.Nsbox("undo", "--yes").OK()
	w.Sh(`cat link; stat -c '%a %Y' hello; stat -c %a empty; ls -d node_modules`).Prints("hello\n640 1\n700\nnode_modules")
	w.agent(`touch new`).OK().Says("1 added")
	w.Sh("cat " + state + "git/kept/*/1-pre-commit").Prints("a hook")
	if list := w.sessions(); len(list) != 3 || list[0].ID != 9 || list[1].Undoes != 7 {
		t.Errorf("the sessions are %v", list)
	}
}
