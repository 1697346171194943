package session

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// page has write send its text through the pager, if there is one, and otherwise to Out.
func (h *History) page(in stores, write func(io.Writer) error) error {
	// A box can put a program in a folder of the project that is on the user's PATH, such as .venv/bin.
	dirs := slices.DeleteFunc(filepath.SplitList(in.Host.Getenv("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || hostpath.Within(in.Project.Path, dir) || hostpath.Within(in.Project.Path, in.Real(dir))
	})
	if strings.TrimSpace(h.Pager) == "" || len(dirs) == 0 {
		return write(h.Out)
	}
	// The shell's status is 127 if the pager is not installed, and then nothing has read the text.
	pager := exec.Command("/bin/sh", "-c", "trap : INT; { "+h.Pager+"\n}; test $? != 127 || cat")
	pager.Dir, pager.Stdout, pager.Stderr = "/", h.Out, h.Out // more reads the keyboard from its standard error
	pager.Env = slices.Concat([]string{"LESS=FRX"}, os.Environ(), []string{"PATH=" + strings.Join(dirs, ":")})
	input, err := pager.StdinPipe()
	if err != nil || pager.Start() != nil {
		return write(h.Out)
	}
	// Ctrl-C is the pager's, which must not be left behind with the terminal.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	if err = write(input); errors.Is(err, syscall.EPIPE) {
		err = nil // the user has seen enough
	}
	input.Close()
	_ = pager.Wait() // how it ended says nothing about the text
	return err
}
