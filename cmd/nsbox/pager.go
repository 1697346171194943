package main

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
)

// page calls write with the pager's input, or with standard output if that is not a terminal. It runs no program from
// the folders, since a box could write them.
func page(folders []string, write func(io.Writer) error) error {
	command, chosen := os.LookupEnv("PAGER")
	if !chosen {
		command = "command -v less >/dev/null || exec cat; less"
	}
	// A box can put a program in a folder of the project that is on the user's PATH, such as .venv/bin.
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		real, _ := filepath.EvalSymlinks(dir) // one that is missing has no programs
		return !filepath.IsAbs(dir) || slices.ContainsFunc(folders, func(folder string) bool {
			return strings.HasPrefix(filepath.Clean(dir)+"/", folder+"/") || strings.HasPrefix(real+"/", folder+"/")
		})
	})
	if kind := os.Getenv("TERM"); !isTerminal(os.Stdout) || kind == "" || kind == "dumb" || strings.TrimSpace(command) == "" || len(dirs) == 0 {
		return write(os.Stdout)
	}
	// The shell's status is 127 if the pager is not installed, and then nothing has read the text.
	pager := exec.Command("/bin/sh", "-c", "trap : INT; { "+command+"\n}; test $? != 127 || cat")
	pager.Dir, pager.Stdout, pager.Stderr = "/", os.Stdout, os.Stdout // more reads the keyboard from its standard error
	pager.Env = slices.Concat([]string{"LESS=FRX"}, os.Environ(), []string{"PATH=" + strings.Join(dirs, ":")})
	input, err := pager.StdinPipe()
	if err != nil || pager.Start() != nil {
		return write(os.Stdout)
	}
	// The pager handles Ctrl-C. If that ended nsbox, the pager would go on using the terminal beside the shell.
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
