package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
)

const (
	maxVersions   = 50       // of one file; the oldest goes first
	maxRecordSize = 16 << 20 // of a record of trust or of restrictions
)

func trustPath(stateDir, file string) string {
	sum := sha256.Sum256([]byte(file))
	return filepath.Join(stateDir, "trust", hex.EncodeToString(sum[:]))
}

// trustHeader starts a record. In format 1 the rest is one version of the file. In
// format 2 each line is a quoted version, the newest first.
func trustHeader(format int, file string) string {
	return fmt.Sprintf("nsbox-trust %d\n%q\n", format, file)
}

// trustedVersions returns the contents that the user has trusted at a path. A record
// of an unknown format trusts nothing.
func trustedVersions(stateDir, file string) (versions []string, err error) {
	record, err := read(trustPath(stateDir, file), unix.O_NOFOLLOW, maxRecordSize)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", trustPath(stateDir, file), err)
	}
	if content, ok := strings.CutPrefix(string(record), trustHeader(1, file)); ok {
		return []string{content}, nil
	}
	if lines, ok := strings.CutPrefix(string(record), trustHeader(2, file)); ok {
		for line := range strings.SplitSeq(lines, "\n") {
			if content, err := strconv.Unquote(line); err == nil {
				versions = append(versions, content)
			}
		}
	}
	return versions, nil
}

// Trust adds the content that was read, and so the content that was shown, to the file's trusted versions.
func Trust(stateDir string, file *File) error {
	versions, err := trustedVersions(stateDir, file.Path)
	if err != nil {
		return err
	}
	versions = slices.DeleteFunc(versions, func(content string) bool { return content == string(file.Data) })
	record := []byte(trustHeader(2, file.Path))
	for i, content := range slices.Insert(versions, 0, string(file.Data)) {
		if line := strconv.Quote(content) + "\n"; i < maxVersions && len(record)+len(line) <= maxRecordSize {
			record = append(record, line...)
		}
	}
	if err := state.WriteFile(trustPath(stateDir, file.Path), record); err != nil {
		return hint.Errorf("cannot record the trust: %w", err).Hint("check that you can write %q", stateDir)
	}
	return nil
}

// Distrust drops the record of the config in a folder, if there is one.
func Distrust(stateDir, folder string) error {
	if err := os.Remove(trustPath(stateDir, filepath.Join(folder, ProjectFile))); !safefs.Missing(err) {
		return err
	}
	return nil
}

// NamesPathsAbove reports whether what the file grants depends on the folders around its own.
func (f *File) NamesPathsAbove() bool {
	for _, settings := range f.Tables {
		paths := slices.Concat(settings[RO.Name].texts, settings[RW.Name].texts, settings[EnvFile.Name].texts)
		if strings.Contains(strings.Join(paths, "\n"), "..") {
			return true
		}
	}
	return false
}
