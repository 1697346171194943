package hostgit

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"
)

// Patience ends a git that waits for ever, as on a FIFO that a box has put in the repository.
const Patience = 10 * time.Minute

// A Repository is a git directory in one of git's boxes.
type Repository struct {
	Box *Box
	Dir string
}

// In returns the repository at a path that the box shows.
func (b *Box) In(dir string) Repository { return Repository{b, dir} }

// Lazy finds git when it is first needed, which in a usual session is never.
type Lazy func() (*Git, error)

// Open starts a box that shows the folders, and returns the repository at dir in it. Close its Box.
func (find Lazy) Open(ctx context.Context, dir string, folders ...Folder) (Repository, error) {
	git, err := find()
	if err != nil {
		return Repository{}, err
	}
	box, err := git.Start(ctx, folders...)
	return box.In(dir), err
}

// Do runs a command in the repository. Its error has been through [AsOwn].
func (r Repository) Do(ctx context.Context, c Command) (string, error) {
	c.Args = append([]string{"--git-dir", r.Dir}, c.Args...)
	output, err := r.Box.Run(ctx, c)
	return output, AsOwn(err)
}

// Run is [Repository.Do] for a command with an input.
func (r Repository) Run(ctx context.Context, input string, args ...string) (string, error) {
	return r.Do(ctx, Command{Args: args, Input: input})
}

// Line is [Repository.Do] for a command that prints one line.
func (r Repository) Line(ctx context.Context, args ...string) (string, error) {
	output, err := r.Run(ctx, "", args...)
	return strings.TrimSpace(output), err
}

// Send brings objects to a repository in another box, so that no git sees both. Wanted and options are for git
// pack-objects. The command receive reads the pack, and works out each object's name for itself.
func (r Repository) Send(ctx context.Context, wanted string, options []string, to Repository, receive ...string) error {
	out, in, err := os.Pipe()
	if err != nil {
		return err
	}
	packed := make(chan error)
	go func() {
		_, err := r.Do(ctx, Command{Args: slices.Concat([]string{"pack-objects", "--quiet", "--stdout"}, options), Input: wanted, stdout: in})
		in.Close()
		packed <- err
	}()
	_, err = to.Do(ctx, Command{Args: receive, stdin: out})
	out.Close()
	return errors.Join(<-packed, err)
}
