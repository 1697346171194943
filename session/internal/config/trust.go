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

// trustHeader starts a record. In format 1 the rest is the file's content. In format 2
// each line is a quoted version, the newest first.
func trustHeader(format int, file string) string {
	return fmt.Sprintf("nsbox-trust %d\n%q\n", format, file)
}

// versionOf returns a version as a record has it: a file's content, and then the content
// of each file above it. A NUL comes between them, since no config can hold one.
func versionOf(content string, outer *File) string {
	for ; outer != nil; outer = outer.Outer {
		content += "\x00" + string(outer.Data)
	}
	return content
}

// trustedFiles parses the trusted versions. The Outer of each is what lay above it when it was trusted.
func trustedFiles(stateDir, file string, outerNow *File) (files []*File, err error) {
	versions, err := trustedVersions(stateDir, file, outerNow)
	for _, version := range versions {
		var chain *File
		for _, content := range slices.Backward(strings.Split(version, "\x00")) {
			chain = &File{Data: []byte(content), FromProject: true, Outer: chain}
			if chain.parse() != nil {
				chain.Tables = nil // it covers nothing
			}
		}
		files = append(files, chain)
	}
	return files, err
}

// trustedVersions returns the versions that the user has trusted at a path. A record of an unknown
// format trusts nothing. Format 1 did not record the files above, so those count as they are now.
func trustedVersions(stateDir, file string, outerNow *File) (versions []string, err error) {
	record, err := read(trustPath(stateDir, file), unix.O_NOFOLLOW, maxRecordSize)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", trustPath(stateDir, file), err)
	}
	if content, ok := strings.CutPrefix(string(record), trustHeader(1, file)); ok {
		return []string{versionOf(content, outerNow)}, nil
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

// Trust adds a version to a file's record. It uses file.Data and does not read the file
// again, so that it records exactly what the user was shown.
func Trust(stateDir string, file *File) error {
	versions, err := trustedVersions(stateDir, file.Path, file.Outer)
	if err != nil {
		return err
	}
	newest := versionOf(string(file.Data), file.Outer)
	versions = slices.DeleteFunc(versions, func(version string) bool { return version == newest })
	record := []byte(trustHeader(2, file.Path))
	for i, content := range slices.Insert(versions, 0, newest) {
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

// NamesPathsAbove reports whether the file grants a path with .. in it. Such a grant
// means something else in a worktree that lies in another folder.
func (f *File) NamesPathsAbove() bool {
	for _, settings := range f.Tables {
		paths := slices.Concat(settings[RO.Name].texts, settings[RW.Name].texts, settings[EnvFile.Name].texts)
		if strings.Contains(strings.Join(paths, "\n"), "..") {
			return true
		}
	}
	return false
}
