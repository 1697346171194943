package home

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// syncLogin settles a login file between the host and the sandbox home.
//
// Times alone cannot say which side has news, since a box can touch a stale
// copy. So a record beside the home, out of the box's reach, holds the hash of
// the content that both sides last had.
func syncLogin(t *tree, c Copy, starting bool) error {
	host, hostErr := readFile(unix.AT_FDCWD, c.Source, maxSmall)
	if hostErr != nil && !errors.Is(hostErr, unix.ENOENT) {
		return pathError("read", c.Source, hostErr)
	}
	box, boxErr := readFile(t.dirs["."], c.Path, maxSmall)
	if hostErr != nil && boxErr != nil {
		return nil
	}
	record := filepath.Join(filepath.Dir(t.path), "login-"+digest([]byte(c.Path))[:16])
	recorded, _ := readFile(unix.AT_FDCWD, record, maxSmall) // without one, times decide
	agreed := string(recorded.data)

	now := host
	switch {
	case hostErr == nil && boxErr == nil && bytes.Equal(host.data, box.data):
	case boxErr == nil && loginRecord(box) != agreed && wellFormed(box.data) && !postdated(&box.stat) && !refused(box.data, host.data, c.Refuse) &&
		(hostErr != nil || loginRecord(host) == agreed && postdated(&host.stat) || !modified(&box.stat).Before(modified(&host.stat))):
		if done, err := writeBack(t.ctx, c.Source, box, host); !done {
			return err
		}
		now = box
	case hostErr != nil:
		return nil
	case starting || loginRecord(host) != agreed && wellFormed(host.data):
		// While the box runs, only news comes in: it may be halfway through a write.
		if err := t.write(c.Path, host.data, 0o600, host.stat.Mtim); err != nil {
			return err
		}
	default:
		return nil
	}
	if loginRecord(now) == agreed {
		return nil
	}
	dir, err := openReal(filepath.Dir(record), unix.O_PATH|unix.O_DIRECTORY)
	if err == nil {
		defer unix.Close(dir)
		err = writeFile(dir, filepath.Base(record), []byte(loginRecord(now)), 0o600, now.stat.Mtim, false)
	}
	return pathError("write", record, err)
}

// writeBack replaces the host's file, unless another box has just done so.
func writeBack(ctx context.Context, path string, box, old file) (done bool, err error) {
	dir, err := mkdirReal(filepath.Dir(path), unix.O_RDONLY)
	if err != nil {
		return false, err
	}
	defer unix.Close(dir)
	if err = lock(ctx, dir); err == nil {
		if current, _ := readFile(dir, filepath.Base(path), maxSmall); !bytes.Equal(current.data, old.data) {
			return false, nil
		}
		err = writeFile(dir, filepath.Base(path), box.data, 0o600, box.stat.Mtim, true)
	}
	if err != nil {
		return false, fmt.Errorf("save the login to %s: %w", path, err)
	}
	return true, nil
}

// wellFormed accepts a JSON object with something in it.
func wellFormed(data []byte) bool {
	var members object
	return json.Unmarshal(data, &members) == nil && len(members) > 0
}

// refused applies [Entry.Refuse]. It compares members in one spelling, so that
// an escape cannot disguise a text.
func refused(box, host []byte, texts []string) bool {
	if len(texts) == 0 {
		return false
	}
	var boxMembers, hostMembers map[string]any
	if json.Unmarshal(box, &boxMembers) != nil {
		return true
	}
	_ = json.Unmarshal(host, &hostMembers) // without members, each of the box's is new
	for name, value := range boxMembers {
		member, _ := json.Marshal(value) // what was decoded can be encoded
		old, _ := json.Marshal(hostMembers[name])
		for _, text := range texts {
			if quoted, _ := json.Marshal(text); bytes.Contains(member, quoted) && !bytes.Equal(member, old) {
				return true
			}
		}
	}
	return false
}

func loginRecord(f file) string { return "nsbox-login 1 " + digest(f.data) + "\n" }

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
