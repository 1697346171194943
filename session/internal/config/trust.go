package config

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

// A trust record is this line, the file's quoted path on a second, and then the
// file's content. One of another version trusts nothing.
const trustHeader = "nsbox-trust 1\n"

// record returns the name of the file's record in the state folder, and its content.
func (f *File) record() (name string, content []byte) {
	sum := sha256.Sum256([]byte(f.Path))
	return "trust/" + hex.EncodeToString(sum[:]), append([]byte(trustHeader+strconv.Quote(f.Path)+"\n"), f.Data...)
}

// Trusted returns nil if the project's file widens nothing over the user's, or
// if [Trust] has recorded exactly this content at this path.
func Trusted(stateDir string, project, user *File) error {
	widenings := project.Settings.Widenings(user.Settings)
	if len(widenings) == 0 {
		return nil
	}
	name, want := project.record()
	got, err := state.Read(stateDir, name, 2*tomlfile.MaxSize)
	if err != nil && !safefs.Missing(err) {
		return hint.Errorf("%w", err).Hint("make it a file that you can read, or remove it")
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
func Trust(stateDir string, project *File) error {
	name, content := project.record()
	if err := state.Write(stateDir, name, content); err != nil {
		return hint.Errorf("cannot record the trust: %w", err).Hint("check that you can write %q", stateDir)
	}
	return nil
}
