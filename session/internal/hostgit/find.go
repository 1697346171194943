// Package hostgit runs the host's git on repositories that a box could have written.
//
// Git runs in a box of its own. That has no network, no config of the user's or the system's, and only the folders
// that the caller names. A repository's config is replaced by one that holds its format and nothing else, so git
// finds no hook, filter, driver or monitor to run. A box takes milliseconds, so no session's start may need one.
package hostgit

import (
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Git is an installed git.
type Git struct {
	program string
	install []mounts.Mount // what it needs beyond the system's folders
}

// Find returns the first git on searchPath, which is a value of $PATH, or else the system's. It passes over any that
// lies in, or is reached through, one of the folders that a box can write.
func Find(searchPath string, writable ...string) (*Git, error) {
	resolver := hostpath.NewStrictResolver(writable...)
	for _, dir := range append(filepath.SplitList(searchPath), "/usr/bin") {
		if !filepath.IsAbs(dir) {
			continue
		}
		found, err := resolver.Resolve(filepath.Join(dir, "git"))
		if err != nil || resolver.Writable(found.Real) != "" || !isBinary(found.Real) {
			continue
		}
		return &Git{found.Real, installOf(found.Real, resolver)}, nil
	}
	return nil, hint.Errorf("git was not found outside the project").Hint("install git, and put it on your PATH")
}

const elfMagic = "\x7fELF"

// isBinary is false for a wrapper script, which would need the user's home.
func isBinary(path string) bool {
	fd, err := safefs.Open(safefs.Cwd, path, safefs.ForReading)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	magic := make([]byte, len(elfMagic))
	_, err = unix.Read(fd, magic)
	return err == nil && string(magic) == elfMagic && unix.Access(path, unix.X_OK) == nil
}

// installOf shows a git's helpers and libraries, but not the rest of its prefix, which may be the home.
func installOf(program string, resolver *hostpath.Resolver) []mounts.Mount {
	if hostpath.Within("/usr", program) {
		return nil
	}
	for _, packages := range []string{"/nix/store", "/gnu/store", "/home/linuxbrew/.linuxbrew"} {
		if hostpath.Within(packages, program) {
			return []mounts.Mount{bind(packages, false)}
		}
	}
	install := []mounts.Mount{bind(program, false)}
	prefix := filepath.Dir(filepath.Dir(program))
	for _, name := range []string{"lib", "lib64", "libexec/git-core"} {
		dir, err := resolver.Resolve(filepath.Join(prefix, name))
		if err == nil && resolver.Writable(dir.Real) == "" && !resolver.HoldsWritable(dir.Real) {
			install = append(install, mounts.ReadOnly(dir.Real, filepath.Join(prefix, name)))
		}
	}
	return install
}

func bind(path string, writable bool) mounts.Mount {
	return mounts.Mount{Source: path, Target: path, Writable: writable, NoFollow: true}
}
