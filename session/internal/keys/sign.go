package keys

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hint"
)

// maxObject bounds a commit or a tag, with its message.
const maxObject = 16 << 20

// Signer signs commits and tags as the user's own git config says.
type Signer struct {
	// Commits and Tags say whether git signs them unasked.
	Commits, Tags bool

	outside Outside
	config  map[string]string
	files   map[string]string // where each key of config is set
	format  string
	program string // a path, once Prepare has run
	key     string

	oneAtATime sync.Mutex // bounds the memory and the signers that a box can tie up
}

// ReadSigner reads the user's and the system's git config. The repository, which
// a box can write, only decides which of their conditional includes apply, and can turn
// signing on. That gains a box nothing over git commit -S.
func ReadSigner(o Outside, gitDir string) (*Signer, error) {
	text, err := o.ask([]string{"GIT_DIR=" + cmp.Or(gitDir, "/nonexistent")}, "git", "config", "--list", "--null", "--show-scope", "--show-origin")
	if err != nil {
		return nil, hint.Default(err, "check your settings with: git config --list")
	}
	s := &Signer{outside: o, config: map[string]string{}, files: map[string]string{}}
	repository := map[string]string{}
	for row := range slices.Chunk(strings.Split(text, "\x00"), 3) { // scope, origin and setting
		if len(row) < 3 {
			break
		}
		key, value, hasValue := strings.Cut(row[2], "\n")
		if !hasValue {
			value = "true"
		}
		switch row[0] {
		case "local", "worktree":
			repository[key] = value
		case "global", "system":
			key = strings.Replace(key, "gpg.openpgp.program", "gpg.program", 1)
			s.config[key], s.files[key] = value, strings.TrimPrefix(row[1], "file:")
		}
	}
	isOn := func(key string) bool {
		return slices.ContainsFunc([]string{"true", "yes", "on", "1"}, func(on string) bool {
			return strings.EqualFold(s.config[key], on) || strings.EqualFold(repository[key], on)
		})
	}
	s.Commits, s.Tags = isOn("commit.gpgsign"), isOn("tag.gpgsign")
	return s, nil
}

// Prepare finds the program and the key, as git would.
func (s *Signer) Prepare() (err error) {
	// The user's config can include a file of the project, or be a link to one.
	for _, key := range []string{"gpg.program", "gpg.x509.program", "gpg.ssh.program", "gpg.ssh.defaultkeycommand"} {
		if err := s.outside.Check(s.files[key]); err != nil {
			return fmt.Errorf("your %s: %w", key, err)
		}
	}
	s.format, s.key = cmp.Or(s.config["gpg.format"], "openpgp"), s.config["user.signingkey"]
	program := map[string]string{
		"openpgp": cmp.Or(s.config["gpg.program"], "gpg"),
		"x509":    cmp.Or(s.config["gpg.x509.program"], "gpgsm"),
		"ssh":     cmp.Or(s.config["gpg.ssh.program"], "ssh-keygen"),
	}[s.format]
	if program == "" {
		return hint.Errorf("your gpg.format is %q", s.format).Hint("git knows openpgp, ssh and x509")
	}
	if s.program, err = s.outside.Find(s.outside.expandHome(program)); err != nil {
		return err
	}
	if s.key == "" && s.format != "ssh" && s.config["user.email"] != "" {
		s.key = s.config["user.name"] + " <" + s.config["user.email"] + ">"
	}
	if command := s.config["gpg.ssh.defaultkeycommand"]; s.key == "" && s.format == "ssh" && command != "" {
		listed, _ := s.outside.ask(nil, "/bin/sh", "-c", command) // no key is reported below
		s.key, _, _ = strings.Cut(listed, "\n")
	}
	if s.key == "" {
		return hint.Errorf("your own git config names no key to sign with, and a repository's does not count").
			Hint("git config --global user.signingKey KEY")
	}
	return nil
}

// String names the key.
func (s *Signer) String() string { return fmt.Sprintf("%s, with %.60s", s.format, s.key) }

// Sign signs the commit or tag that the box sends. It may use dir, a folder that no box sees.
func (s *Signer) Sign(ctx context.Context, box *net.UnixConn, dir string, log func(string)) error {
	s.oneAtATime.Lock()
	defer s.oneAtATime.Unlock()
	object, err := guest.ReadCall(box, maxObject)
	if err != nil {
		return err
	}
	kind := objectKind(object)
	if kind == "" {
		return hint.Errorf("--sign signs only commits and tags")
	}
	var signature string
	if s.format == "ssh" {
		signature, err = s.signWithSSH(ctx, object, dir)
	} else {
		gpg := s.outside.command(ctx, s.program, "-bsau", s.key)
		gpg.Stdin = bytes.NewReader(object)
		signature, err = output(gpg)
	}
	if err != nil {
		return hint.Errorf("cannot sign the %s: %w", kind, err).
			Hint("nsbox asks for no passphrase: unlock the key outside the box, with ssh-add or by signing once, and try again")
	}
	log(fmt.Sprintf("sign: a %s whose SHA-256 is %x", kind, sha256.Sum256(object)))
	if err := guest.Accept(box); err != nil {
		return err
	}
	_, err = io.WriteString(box, signature)
	return err
}

// signWithSSH passes files as git does, since other signers imitate only that call.
func (s *Signer) signWithSSH(ctx context.Context, object []byte, dir string) (string, error) {
	dir, err := os.MkdirTemp(dir, "sign")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // the folder above goes with the box
	keyFile := s.outside.expandHome(s.key)
	if public, marked := strings.CutPrefix(s.key, "key::"); marked || strings.HasPrefix(public, "ssh-") {
		keyFile = dir + "/key.pub"
		err = os.WriteFile(keyFile, []byte(public+"\n"), 0o600)
	}
	if err := errors.Join(err, os.WriteFile(dir+"/object", object, 0o600)); err != nil {
		return "", err
	}
	if _, err := output(s.outside.command(ctx, s.program, "-Y", "sign", "-n", "git", "-f", keyFile, dir+"/object")); err != nil {
		return "", err
	}
	signature, err := os.ReadFile(dir + "/object.sig")
	return string(signature), err
}

// objectKind returns "commit" or "tag" if data starts with the headers of one.
// An OpenPGP signature does not say what it is for, so anything else could pass
// for the user's mail or release.
func objectKind(data []byte) string {
	head, _, ended := strings.Cut(string(data), "\n\n")
	if !ended || bytes.IndexByte(data, 0) >= 0 {
		return ""
	}
	lines := strings.Split(head, "\n")
	// take passes over the next line, if it is that header with a valid value.
	take := func(header string, valid func(string) bool) bool {
		if len(lines) == 0 || !strings.HasPrefix(lines[0], header+" ") || !valid(lines[0][len(header)+1:]) {
			return false
		}
		lines = lines[1:]
		return true
	}
	anything := func(string) bool { return true }
	if take("object", isObjectName) {
		if take("type", anything) && take("tag", anything) && take("tagger", isPerson) && len(lines) == 0 {
			return "tag"
		}
		return ""
	}
	if !take("tree", isObjectName) {
		return ""
	}
	for take("parent", isObjectName) {
	}
	if take("author", isPerson) && take("committer", isPerson) { // more headers may follow
		return "commit"
	}
	return ""
}

func isObjectName(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// isPerson accepts NAME <ADDRESS> SECONDS ZONE.
func isPerson(text string) bool {
	name, when, found := strings.Cut(text, "> ")
	return found && strings.Contains(name, "<") && len(strings.Fields(when)) == 2 && strings.Trim(when, "0123456789 +-") == ""
}
