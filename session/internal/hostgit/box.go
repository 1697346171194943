package hostgit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/escape"
	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

const (
	maxConfig = 16 << 20
	maxOutput = 256 << 20
)

// A Folder is a host folder that git sees, at the same path.
type Folder struct {
	Path     string // absolute, and without links
	Writable bool

	// GitDir says that this is a repository's git directory, whose config is replaced. Name each one that git will
	// open, after any folder that holds it.
	GitDir bool

	// Files, unless it is nil, makes a read-only folder in memory instead, with these contents by relative path.
	Files map[string]string
}

// A Box runs any number of git commands. Close it.
type Box struct {
	box     *nsbox.Box
	program string
}

// environment also keeps git out of submodules, which have configs of their own, and from tidying up unasked.
var environment = []string{
	"HOME=/nonexistent", "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
	"GIT_NO_REPLACE_OBJECTS=1", "GIT_OPTIONAL_LOCKS=0", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL=" + globalPath,
}

const (
	globalPath   = "/.gitconfig"
	globalConfig = `[core]
	hooksPath = /dev/null
	fsync = reference
[safe]
	directory = *
[user]
	name = nsbox
	email = nsbox@localhost
[diff]
	ignoreSubmodules = all
[fetch]
	recurseSubmodules = false
[gc]
	auto = 0
[maintenance]
	auto = false
`
)

// Start builds a box that shows the folders, in their order. It lasts until Close, or until ctx is done.
func (g *Git) Start(ctx context.Context, folders ...Folder) (*Box, error) {
	list := slices.Concat(mounts.System(), g.install, []mounts.Mount{mounts.File(globalPath, globalConfig)})
	for _, folder := range folders {
		if folder.Files != nil {
			for name, content := range folder.Files {
				list = append(list, mounts.File(filepath.Join(folder.Path, name), content))
			}
			continue
		}
		list = append(list, bind(folder.Path, folder.Writable))
		if !folder.GitDir {
			continue
		}
		if err := RefuseFIFOs(folder.Path); err != nil {
			return nil, err
		}
		path := filepath.Join(folder.Path, "config")
		config, err := safefs.ReadFile(safefs.Cwd, path, maxConfig)
		if safefs.Missing(err) {
			continue
		} else if err != nil {
			return nil, safefs.PathError("read", path, err)
		}
		list = append(list, mounts.File(path, FormatOnly(string(config.Data))))
	}
	env := append(slices.Clone(environment), "PATH="+filepath.Dir(g.program)+":/usr/bin:/bin")
	box, err := nsbox.Start(ctx, nsbox.Spec{Mounts: list, Env: env})
	if err != nil {
		return nil, fmt.Errorf("cannot start a box for git: %w", err)
	}
	return &Box{box, g.program}, nil
}

// RefuseFIFOs fails if one of the files that git reads when it opens a git directory is a FIFO. A box can make one, and
// git would wait for ever for something to write to it.
func RefuseFIFOs(gitDirs ...string) error {
	for _, gitDir := range gitDirs {
		for _, name := range []string{"HEAD", "commondir", "config", "config.worktree", "packed-refs"} {
			path := filepath.Join(gitDir, name)
			if info, err := os.Stat(path); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
				return hint.Errorf("%q is a FIFO, on which git would wait for ever", path).Hint("remove it, or take the change back with nsbox undo")
			}
		}
	}
	return nil
}

// formatKeys say how a repository is stored. None of them names a command or another file.
var formatKeys = []string{
	"core.repositoryformatversion", "core.bare", "core.filemode", "core.symlinks", "core.ignorecase",
	"core.logallrefupdates", "core.sharedrepository",
	"extensions.objectformat", "extensions.compatobjectformat", "extensions.refstorage", "extensions.preciousobjects",
}

// FormatOnly returns those settings of a repository's config that git needs to read and write it.
func FormatOnly(config string) string {
	settings, _ := gitconfig.Parse(config) // a broken config says nothing
	var text strings.Builder
	for _, key := range formatKeys {
		value := strings.ToLower(gitconfig.Last(settings, key))
		isOneWord := value != "" && strings.Trim(value, "abcdefghijklmnopqrstuvwxyz0123456789") == ""
		if section, name, _ := strings.Cut(key, "."); isOneWord {
			fmt.Fprintf(&text, "[%s]\n\t%s = %s\n", section, name, value)
		}
	}
	return text.String()
}

// Close ends the box.
func (b *Box) Close() { _ = b.box.Close() } // its error is always nil

// A Command is one call of git.
type Command struct {
	Args  []string // with --git-dir or -C first, since git starts in an empty folder
	Input string
	Env   []string // such as GIT_INDEX_FILE
	Files [][]byte // each becomes a file in memory, whose name is added to Args

	stdin, stdout *os.File // if set, they stand for Input and for the result
}

// Run returns what git printed, also if it failed. Then the error has git's own words, and wraps an [*nsbox.ExitError].
func (b *Box) Run(ctx context.Context, c Command) (string, error) {
	stdout, stderr := bounded{limit: maxOutput}, bounded{limit: 2 << 10}
	args, files := slices.Clone(c.Args), []*os.File{}
	for i, content := range c.Files {
		fd, err := unix.MemfdCreate("git", unix.MFD_CLOEXEC)
		if err != nil {
			return "", err
		}
		file := os.NewFile(uintptr(fd), "a file for git")
		defer file.Close()
		if _, err := file.Write(content); err != nil {
			return "", err
		}
		args, files = append(args, safefs.ProcPath(3+i)), append(files, file)
	}
	cmd := b.box.Command(ctx, b.program, args...)
	cmd.ExtraFiles = files
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = strings.NewReader(c.Input), &stdout, &stderr, c.Env
	if c.stdin != nil {
		cmd.Stdin = c.stdin
	}
	if c.stdout != nil {
		cmd.Stdout = c.stdout
	}
	if err := cmd.Run(); err != nil {
		words := strings.Join(strings.Fields(stderr.text.String()), " ")
		return stdout.text.String(), fmt.Errorf("git: %s (%w)", escape.Content(words), err)
	}
	if stdout.cut {
		return "", errors.New("git printed more than 256 MiB")
	}
	return stdout.text.String(), nil
}

// AsOwn takes the exit status out of an error of [Box.Run], so that the error counts as nsbox's own. With the
// status it would pass for a failure of the user's command, about which nsbox prints nothing.
func AsOwn(err error) error {
	if _, exited := errors.AsType[*nsbox.ExitError](err); exited {
		return errors.New(err.Error())
	}
	return err
}

// A bounded is a buffer that keeps only the start of what is written to it.
type bounded struct {
	text  bytes.Buffer
	limit int
	cut   bool
}

func (b *bounded) Write(p []byte) (int, error) {
	room := b.limit - b.text.Len()
	b.cut = b.cut || len(p) > room
	b.text.Write(p[:min(len(p), room)])
	return len(p), nil
}
