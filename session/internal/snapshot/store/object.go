package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// ErrDamaged means that something in the store is missing or does not match its hash.
var ErrDamaged = errors.New("the stored copy is damaged or missing")

func (s *Store) objectPath(sum tree.Digest) string { return s.dir + "/objects/" + sum.String() }

func parseDigest(text string) (d tree.Digest, ok bool) {
	raw, err := hex.DecodeString(text)
	copy(d[:], raw)
	return d, err == nil && len(raw) == len(d)
}

// Read returns some content, which it has verified.
func (s *Store) Read(sum tree.Digest) ([]byte, error) {
	data, err := os.ReadFile(s.objectPath(sum))
	if errors.Is(err, fs.ErrNotExist) || err == nil && sha256.Sum256(data) != sum {
		s.noteDamage()
		return nil, ErrDamaged
	}
	return data, err
}

// noteDamage makes the next snapshot read every file, which mends each object whose content the project still has.
func (s *Store) noteDamage() { _ = os.WriteFile(s.path("damaged"), nil, 0o600) }

// ReadTree returns the snapshot from the start of a session.
func (s *Store) ReadTree(r Record) (*tree.Node, error) { return s.ReadCheckpoint(r, r.Start()) }

// ReadCheckpoint returns the snapshot at one of a session's checkpoints. Hold the session while you use it.
func (s *Store) ReadCheckpoint(r Record, c Checkpoint) (*tree.Node, error) {
	if last := s.last.Load(); last != nil && last.sum == c.tree {
		return last.root, nil
	}
	data, err := s.Read(c.tree)
	var root *tree.Node
	if err == nil {
		root, err = parseManifest(data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of files of session %d: %w", r.ID, err)
	}
	return root, nil
}

// A storedTree is a tree with its name in the store.
type storedTree struct {
	sum  tree.Digest
	root *tree.Node
}

// Forget frees the memory that holds the start of the session that was begun last.
func (s *Store) Forget() { s.last.Store(nil) }

// Verify returns ErrDamaged unless the store has a sound copy of the content.
func (s *Store) Verify(ctx context.Context, sum tree.Digest) error {
	err := s.check(ctx, sum)
	if errors.Is(err, ErrDamaged) {
		s.noteDamage()
	}
	return err
}

// check compares an object with its name.
func (s *Store) check(ctx context.Context, sum tree.Digest) error {
	f, err := openFile(s.objectPath(sum), unix.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return ErrDamaged
	} else if err != nil {
		return err
	}
	defer f.Close()
	got, _, err := tree.HashCopy(ctx, nil, f)
	if err == nil && got != sum {
		return ErrDamaged
	}
	return err
}

// CopyTo writes a file's content to the empty file dst. Call Verify first.
func (s *Store) CopyTo(ctx context.Context, dst *os.File, file *tree.Node) error {
	src, err := openFile(s.objectPath(file.Sum), unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer src.Close()
	if file.Size >= tree.ChunkSize && unix.IoctlFileClone(int(dst.Fd()), int(src.Fd())) == nil {
		return nil
	}
	_, _, err = tree.HashCopy(ctx, dst, src)
	return err
}
