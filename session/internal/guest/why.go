package guest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/nsbox/nsbox/session/internal/envfile"
)

// Why answers for a subject, from inside a box. It works out what the subject is
// from what the box has, and leaves the rules to the supervisor.
func Why(subject string) (string, error) { return Ask(classify(subject)) }

func classify(subject string) (Op, string) {
	if _, rest, isURL := strings.Cut(subject, "://"); isURL {
		rest, _, _ = strings.Cut(rest, "/")
		return WhyHost, rest[strings.LastIndexByte(rest, '@')+1:]
	}
	if subject == "~" || strings.HasPrefix(subject, "~/") {
		subject = os.Getenv("HOME") + subject[1:]
	}
	name, marked := strings.CutPrefix(subject, "$")
	_, isSet := os.LookupEnv(name)
	_, notThere := os.Lstat(subject)
	program, notOnPath := exec.LookPath(subject)
	switch {
	case !marked && (notThere == nil || strings.Contains(subject, "/") || strings.HasPrefix(subject, ".")):
		dir, _ := syscall.Getwd() // without one, the path starts at the root
		if filepath.IsAbs(subject) {
			dir = ""
		}
		return WhyPath, resolve(dir + "/" + subject)
	case !marked && notOnPath == nil:
		return WhyProgram, program
	case isSet:
		return WhyVariable, name + "="
	case marked || envfile.ValidName(name) && name == strings.ToUpper(name):
		return WhyVariable, name
	case IsFileName(subject):
		return classify("./" + subject)
	case subject == "localhost" || strings.ContainsAny(subject, ".:"):
		return WhyHost, subject
	}
	return WhyProgram, subject
}

// IsFileName reports whether a name with a dot is more likely a file's than a host's.
// The endings rs and sh are left out, because of hosts such as docs.rs and bun.sh.
func IsFileName(name string) bool {
	const endings = `md txt json jsonc toml yaml yml xml ini conf cfg env lock log csv sql html css pdf png jpg svg pem key
		c h cpp go mod sum py js mjs jsx ts tsx rb java kt php lua gz tar`
	ending := strings.TrimPrefix(filepath.Ext(name), ".")
	return slices.Contains(strings.Fields(endings), ending)
}

// resolve follows the links in as much of a path as exists. That happens here,
// so that the supervisor never looks at a file on the box's behalf.
func resolve(path string) string {
	real, err := filepath.EvalSymlinks(path)
	if err == nil {
		return real
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	if dir == "" {
		return "/"
	}
	dir = resolve(dir)
	// A link that leads out of the box dangles in it.
	if target, linkErr := os.Readlink(filepath.Join(dir, name)); linkErr == nil && errors.Is(err, os.ErrNotExist) {
		if !filepath.IsAbs(target) {
			target = dir + "/" + target
		}
		return resolve(target)
	}
	return filepath.Join(dir, name)
}
