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
	"os/exec"
	"regexp"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/frame"
	"github.com/nsbox/nsbox/session/internal/guest"
)

// maxObject bounds a commit or a tag, with its message.
const maxObject = 16 << 20

// Signer signs with the key that the user's git would use in the project.
type Signer struct {
	git     *Git
	format  string
	program string
	key     string

	oneAtATime sync.Mutex // bounds the memory and the signers that a box can tie up
}

// FindSigner finds the program and the key. A repository can choose the key, but no program.
func FindSigner(git *Git) (s *Signer, err error) {
	// The user's config can include a file of the project, or be a link to one.
	for _, key := range []string{"gpg.program", "gpg.x509.program", "gpg.ssh.program", "gpg.ssh.defaultkeycommand"} {
		err = cmp.Or(err, git.check(key, git.own[key]))
	}
	for _, key := range []string{"gpg.format", "user.signingkey"} {
		if git.all[key].inRepository {
			err = cmp.Or(err, git.check(key, git.all[key]))
		}
	}
	if err != nil {
		return nil, err
	}
	s = &Signer{git: git, format: cmp.Or(git.all["gpg.format"].value, "openpgp"), key: git.all["user.signingkey"].value}
	program := map[string]string{
		"openpgp": cmp.Or(git.own["gpg.program"].value, "gpg"),
		"x509":    cmp.Or(git.own["gpg.x509.program"].value, "gpgsm"),
		"ssh":     cmp.Or(git.own["gpg.ssh.program"].value, "ssh-keygen"),
	}[s.format]
	if program == "" {
		return nil, hint.Errorf("your gpg.format is %q", s.format).Hint("git knows openpgp, ssh and x509")
	}
	if s.program, err = git.outside.Find(git.outside.expandHome(program)); err != nil {
		return nil, err
	}
	// Without user.signingKey, git takes the committer, or for SSH asks a command. If that fails, there is no key.
	if command := git.all["gpg.ssh.defaultkeycommand"]; s.key == "" && s.format != "ssh" {
		committer, _ := git.ask("var", "GIT_COMMITTER_IDENT")
		s.key = committer[:strings.LastIndexByte(committer, '>')+1]
	} else if s.key == "" && !command.inRepository {
		listed, _ := git.outside.ask(func(*exec.Cmd) {}, "/bin/sh", "-c", command.value)
		s.key, _, _ = strings.Cut(listed, "\n")
	}
	if s.key == "" {
		return nil, hint.Errorf("your git config names no key to sign with").Hint("git config --global user.signingKey KEY")
	}
	return s, nil
}

// means reports whether the key that the box's git asks for is the signer's. Without
// user.signingKey, git passes the committer's name and address, and gpg goes by the address.
func (s *Signer) means(named string) bool {
	_, address, isCommitter := strings.Cut(named, " <")
	byDefault := isCommitter && s.git.all["user.signingkey"].value == ""
	return named == s.key || byDefault && (s.format == "ssh" || strings.HasSuffix(s.key, " <"+address))
}

// String names the key.
func (s *Signer) String() string { return fmt.Sprintf("%s, with %.60s", s.format, s.key) }

// Sign answers a call that has the name of a key, a NUL and an object. It may use dir, a folder that no box sees.
func (s *Signer) Sign(ctx context.Context, box *net.UnixConn, dir string, log func(string)) error {
	s.oneAtATime.Lock()
	defer s.oneAtATime.Unlock()
	call, err := frame.Read(box, maxObject)
	if err != nil {
		return err
	}
	named, object, _ := bytes.Cut(call, []byte{0})
	kind := objectKind(object)
	if kind == "" || kind == "push" && !s.git.IsOn("push.gpgsign") {
		return hint.Errorf("--sign signs only commits and tags, and pushes if your push.gpgSign is set")
	}
	if !s.means(string(named)) {
		return hint.Errorf("git asked for the key %.60q, and --sign has only the project's: %s", named, s).
			Hint("sign outside the box, or start one where that is your user.signingKey")
	}
	var signature string
	if s.format == "ssh" {
		signature, err = s.signWithSSH(ctx, object, dir)
	} else {
		gpg := s.git.outside.command(ctx, s.program, "-bsau", s.key)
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

// signWithSSH passes files, exactly as git does. Programs that stand in for ssh-keygen support only that call.
func (s *Signer) signWithSSH(ctx context.Context, object []byte, dir string) (string, error) {
	dir, err := os.MkdirTemp(dir, "sign")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // the folder above goes with the box
	keyFile := s.git.outside.expandHome(s.key)
	if public, marked := strings.CutPrefix(s.key, "key::"); marked || strings.HasPrefix(public, "ssh-") {
		keyFile = dir + "/key.pub"
		err = os.WriteFile(keyFile, []byte(public+"\n"), 0o600)
	}
	if err := errors.Join(err, os.WriteFile(dir+"/object", object, 0o600)); err != nil {
		return "", err
	}
	if _, err := output(s.git.outside.command(ctx, s.program, "-Y", "sign", "-n", "git", "-f", keyFile, dir+"/object")); err != nil {
		return "", err
	}
	signature, err := os.ReadFile(dir + "/object.sig")
	return string(signature), err
}

// objectKind returns "commit", "tag" or "push" if data starts with the headers of one.
// An OpenPGP signature does not say what it is for, so anything else could pass
// for the user's mail or release.
func objectKind(data []byte) string {
	const name, person, more = ` [0-9a-f]{40}([0-9a-f]{24})?\n`, ` .*<.*> -?\d+ [+-]\d+\n`, `(.+\n)*\n`
	for kind, headers := range map[string]string{
		"commit": `tree` + name + `(parent` + name + `)*author` + person + `committer` + person + more,
		"tag":    `object` + name + `type .*\ntag .*\ntagger` + person + `\n`,
		"push":   `certificate version .*\npusher .*\npushee .*\nnonce .*\n` + more,
	} {
		if bytes.IndexByte(data, 0) < 0 && regexp.MustCompile(`\A`+headers).Match(data) {
			return kind
		}
	}
	return ""
}
