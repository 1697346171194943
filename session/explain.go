package session

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
)

// explain finds the cause and the fix of a start that failed.
func (p *plan) explain(err error) error {
	if !errors.Is(err, nsbox.ErrExec) {
		return diagnose(err)
	}
	name := p.command[0]
	_, place := p.onPath(name)
	if strings.Contains(name, "/") {
		path, _ := p.absolute(name, p.spec.Dir) // the folder is never empty
		place = p.tree.Lookup(path)
	}
	quoted := hostpath.Quote(name)
	var hint string
	switch notFound := errors.Is(err, fs.ErrNotExist); {
	case notFound && place.Executable():
		hint = p.lackingInterpreter(place)
	case notFound:
		hint = p.lacking(name)
	case errors.Is(err, syscall.ENOEXEC):
		hint = "give a script a first line such as #!/bin/sh, or run it as: sh " + quoted
	case p.spec.StrictExec && place.Executable():
		hint = "under --strict-exec only listed programs run, and nothing that the box can write; add --bin NAME, or --strict-exec=false"
	case place.Info != nil && place.Info.Mode().IsRegular() && !place.Executable():
		hint = "if it is a program: chmod +x " + hostpath.Quote(place.Host)
	default:
		hint = "check that it is a program, and that the box sees it: nsbox why " + quoted
	}
	return &explainedError{err.Error(), hint, err}
}

// lacking says how to get a program, by name or by path, that the box does not have.
func (p *plan) lacking(name string) string {
	quoted := hostpath.Quote(name)
	if !strings.Contains(name, "/") {
		a, installed := p.whyProgram(name)
		switch {
		case installed:
			return a.Rule + "; add " + a.Change
		case strings.Contains(name, " "):
			return "for a whole command line: nsbox run -- sh -c " + quoted
		}
		return quoted + " is not on your PATH outside either; install it there"
	}
	path, _ := p.absolute(name, p.spec.Dir)
	_, err := os.Stat(path)
	switch a := p.whyPath(path); {
	case err != nil:
		return quoted + " does not exist outside the box either"
	case !strings.HasPrefix(a.Change, "--"):
		return "see: nsbox why " + quoted
	case p.allowlist.Value && filepath.Dir(p.tree.Lookup(path).Path) == "/usr/bin":
		return "it is not on the allowlist; add --bin " + hostpath.Quote(filepath.Base(name))
	default:
		return "the box does not see " + quoted + "; add " + a.Change
	}
}

func (p *plan) lackingInterpreter(program layout.Place) string {
	switch in, _ := allowlist.ReadInterpreter(program.Host); {
	case in.Path == "":
		return "its interpreter or loader is missing; check it with: file " + hostpath.Quote(program.Host)
	case strings.HasSuffix(in.Path, "\r"):
		return `its first line ends in a carriage return: sed -i 's/\r$//' ` + hostpath.Quote(program.Host)
	default:
		return fmt.Sprintf("it needs %s: %s", hostpath.Quote(in.Path), p.lacking(in.Path))
	}
}
