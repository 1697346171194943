package explain

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// Start finds the cause and the fix of a start that failed.
func Start(planned *plan.Plan, err error) error {
	p := box{planned}
	if !errors.Is(err, nsbox.ErrExec) {
		return diagnose(err, "add --dry-run to see each mount with its origin, or check this host with: nsbox doctor")
	}
	name := p.Command[0]
	_, place := p.onPath(name)
	if strings.Contains(name, "/") {
		path, _ := p.Absolute(name, p.Spec.Dir) // it fails only for an empty folder
		place = p.Tree.Lookup(path)
	}
	quoted := hostpath.Quote(name)
	var fix string
	switch notFound := errors.Is(err, fs.ErrNotExist); {
	case notFound && place.Executable():
		fix = p.lackingInterpreter(place)
	case notFound:
		fix = p.lacking(name)
	case errors.Is(err, syscall.ENOEXEC):
		fix = "give a script a first line such as #!/bin/sh, or run it as: sh " + quoted
	case p.Spec.StrictExec && place.Executable():
		fix = "under --strict-exec only listed programs run, and nothing that the box can write; add --bin NAME, or --strict-exec=false"
	case place.Info != nil && place.Info.Mode().IsRegular() && !place.Executable():
		fix = "if it is a program: chmod +x " + hostpath.Quote(place.Host)
	default:
		fix = "check that it is a program, and that the box sees it: nsbox why " + quoted
	}
	return hint.Message{Cause: err, Fix: fix}
}

// lacking returns the fix for a program that the box does not have. The name may be a path.
func (p box) lacking(name string) string {
	quoted := hostpath.Quote(name)
	if !strings.Contains(name, "/") {
		a, installed := p.whyProgram(name)
		variable, _, assigns := strings.Cut(name, "=")
		switch {
		case installed:
			return a.Rule + "; add " + a.Change
		case strings.Contains(name, " "):
			return "for a whole command line: nsbox run -- sh -c " + quoted
		case assigns && envfile.ValidName(variable):
			return "to set a variable, use --env " + variable + "=VALUE"
		case slices.Contains([]string{"cd", "source", "export", "ulimit"}, name):
			return name + " is part of the shell: nsbox run -- bash -c 'COMMAND LINE'"
		}
		return quoted + " is not on your PATH outside either; install it there"
	}
	path, _ := p.Absolute(name, p.Spec.Dir)
	_, err := os.Stat(path)
	switch a := p.whyPath(path); {
	case err != nil:
		return quoted + " does not exist outside the box either"
	case !strings.HasPrefix(a.Change, "--"):
		return "see: nsbox why " + quoted
	case p.Allowlist.Value && filepath.Dir(p.Tree.Lookup(path).Path) == "/usr/bin":
		return "it is not on the allowlist; add --bin " + hostpath.Quote(filepath.Base(name))
	default:
		return "the box does not see " + quoted + "; add " + a.Change
	}
}

func (p box) lackingInterpreter(program layout.Place) string {
	switch in, _ := allowlist.ReadInterpreter(program.Host); {
	case in.Path == "":
		return "its interpreter or loader is missing; check it with: file " + hostpath.Quote(program.Host)
	case strings.HasSuffix(in.Path, "\r"):
		return `its first line ends in a carriage return: sed -i 's/\r$//' ` + hostpath.Quote(program.Host)
	default:
		return fmt.Sprintf("it needs %s: %s", hostpath.Quote(in.Path), p.lacking(in.Path))
	}
}
