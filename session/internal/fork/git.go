package fork

import (
	"context"
	"strings"
	"time"

	"github.com/nsbox/nsbox/session/internal/hostgit"
)

// gitPatience ends a git that waits for ever, as on a FIFO that a box has put in the repository.
const gitPatience = 10 * time.Minute

// A repository is a git directory in one of git's boxes.
type repository struct {
	box *hostgit.Box
	dir string
}

func in(box *hostgit.Box, dir string) repository { return repository{box, dir} }

func (r repository) run(ctx context.Context, input string, args ...string) (string, error) {
	output, err := r.box.Run(ctx, hostgit.Command{Args: append([]string{"--git-dir", r.dir}, args...), Input: input})
	return output, hostgit.AsOwn(err)
}

func (r repository) line(ctx context.Context, args ...string) (string, error) {
	output, err := r.run(ctx, "", args...)
	return strings.TrimSpace(output), err
}
