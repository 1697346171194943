package follow

import (
	"bytes"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/secret"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// The functions in this file guess what a file is, from its name and its content.

const (
	maxPlainFiles = 32 // how many names of a folder [IsPlainText] looks at
	minBareToken  = 16 // a shorter word that is not ordinary is more likely a color or a key binding
)

func hasExtension(path, list string) bool {
	return filepath.Ext(path) != "" && strings.Contains(list, filepath.Ext(path)+" ")
}

func isProse(path string) bool { return hasExtension(path, ".md .mdc .markdown ") }

func isConfig(path string) bool {
	return hasExtension(path, ".json .jsonc .toml .yaml .yml .ini .conf .cfg ")
}

// isReadable reports whether a command may take its settings or its text from such a file.
func isReadable(path string) bool {
	return isConfig(path) || isProse(path) || hasExtension(path, ".txt ")
}

func isSource(path string) bool {
	return hasExtension(path, ".sh .bash .zsh .fish .py .js .mjs .cjs .ts .mts .rb .pl .pm .php .lua .jar .jq .awk .nu ")
}

func isCode(found hostpath.Path) bool {
	return found.Mode.IsRegular() && (isSource(found.Real) || found.Mode&0o111 != 0 && !isConfig(found.Real) && !isProse(found.Real))
}

// isSecret judges a file that is read and not run. Code, prose and lists of
// ignored files speak of tokens without holding any, so the words in a file
// count only if its name suggests settings or secrets.
func isSecret(real string) bool {
	name := strings.ToLower(filepath.Base(real))
	named := func(word string) bool { return strings.Contains(name, word) }
	switch {
	case isProse(real):
		return false
	case isConfig(real) && slices.ContainsFunc([]string{"secret", "credential", "password"}, named):
		return true // its members may be named after services
	case isConfig(real), strings.HasSuffix(name, "rc"):
		return holdsCredential(real)
	case slices.ContainsFunc([]string{"env", "secret", "token", "credential", "key", "pass"}, named):
		return !isSource(real) || holdsCredential(real) // a bare token has no word to go by
	}
	file, _ := safefs.ReadFile(safefs.Cwd, real, maxSmall) // no key is larger
	return holdsPrivateKey(file.Data)
}

// IsPlainText reports whether a file, or all of a small folder, is text without a sign of a credential.
func IsPlainText(real string) bool {
	count := 0
	return nil == filepath.WalkDir(real, func(path string, e fs.DirEntry, err error) error {
		if count++; err != nil || count > maxPlainFiles {
			return fs.ErrInvalid
		} else if e.IsDir() {
			return nil
		}
		file, err := safefs.ReadFile(safefs.Cwd, path, maxSmall)
		if err != nil || bytes.IndexByte(file.Data, 0) >= 0 || isSecret(path) || mounts.HoldsCredential(string(file.Data)) ||
			slices.ContainsFunc(strings.Fields(string(file.Data)), func(word string) bool { return len(word) >= minBareToken && !secret.OrdinaryWord(word) }) {
			return fs.ErrInvalid
		}
		return nil
	})
}

func holdsPrivateKey(data []byte) bool { return bytes.Contains(data, []byte("PRIVATE KEY-----")) }

// holdsCredential is also true of a file that cannot be read.
func holdsCredential(real string) bool {
	file, err := safefs.ReadFile(safefs.Cwd, real, maxSmall)
	return err != nil || holdsPrivateKey(file.Data) || mounts.HoldsCredential(string(file.Data))
}
