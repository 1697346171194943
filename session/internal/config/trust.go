package config

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

// A trust record is this line, the file's quoted path on a second, and then the
// file's content. One of another version trusts nothing.
const trustHeader = "nsbox-trust 1\n"

func (f *File) record(state string) (path string, content []byte) {
	sum := sha256.Sum256([]byte(f.Path))
	return filepath.Join(state, "trust", hex.EncodeToString(sum[:])),
		append([]byte(trustHeader+strconv.Quote(f.Path)+"\n"), f.Data...)
}

// Trusted returns nil if the project's file widens nothing over the user's, or
// if [Trust] has recorded exactly this content at this path.
func Trusted(state string, project, user *File) error {
	widenings := project.Settings.Widenings(&user.Settings)
	if len(widenings) == 0 {
		return nil
	}
	path, want := project.record(state)
	got, err := read(path, false, 2*tomlfile.MaxSize)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if bytes.Equal(got, want) {
		return nil
	}
	why := "is not trusted"
	if got != nil {
		why = "has changed since you trusted it"
	}
	return hint.Errorf("%s widens the box (%s) and %s", project.Path, widenings[0].Key, why).Hint("review it with: nsbox trust")
}

// Trust records the content that was read, and so the content that was shown,
// in place of the project's earlier record.
func Trust(state string, project *File) error {
	path, content := project.record(state)
	if err := replaceFile(path, content); err != nil {
		return hint.Errorf("cannot record the trust: %w", err).Hint("check that you can write %q", state)
	}
	return nil
}

func replaceFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	_, err = temp.Write(content)
	if err = errors.Join(err, temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // the first error is the one to report
	}
	return err
}
