package session

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// checkUmask refuses a umask under which the state would lock its owner out. It
// reads /proc, since the system call also sets the mask, for every thread.
func checkUmask() error {
	status, _ := os.ReadFile("/proc/self/status") // without /proc the engine fails, and says why
	_, value, _ := strings.Cut(string(status), "\nUmask:\t")
	if mask, _ := strconv.ParseUint(value[:min(len(value), 4)], 8, 16); mask&0o700 != 0 {
		return hint.Errorf("your umask is %03o, which denies you your own files", mask).Hint("umask %03o", mask&0o077)
	}
	return nil
}

func makeMissingConfig(p *plan.Plan) step {
	return func(context.Context) (cleanUp, error) { return nil, createConfig(p.MissingConfig) }
}

// createConfig makes the user's config as an empty file. A mount needs a file to cover, and without
// that mount a box that can write the folder could create the config and widen later boxes.
func createConfig(path string) error {
	if path == "" {
		return nil
	}
	dir, err := safefs.MkdirAll(filepath.Dir(path), safefs.AsFolder)
	if err == nil {
		defer unix.Close(dir)
		err = unix.Mknodat(dir, filepath.Base(path), unix.S_IFREG|0o600, 0)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return hint.Errorf("cannot keep the box from creating your config: %w", err).Hint("create %s yourself", hostpath.Quote(path))
	}
	return nil
}

// claimFolders lets an undo know which folders the box can write, so that it pauses the box first.
func claimFolders(live *liveBox) step {
	return func(context.Context) (cleanUp, error) {
		register := boxes.Register
		if live.entry == nil {
			register = boxes.RegisterUnlisted
		}
		claim, err := register(live.plan().State, live.plan().Writable...)
		if err != nil {
			return nil, err
		}
		live.claims = append(live.claims, claim)
		return func(context.Context) {
			for _, claim := range live.claims {
				claim.Close()
			}
		}, nil
	}
}
