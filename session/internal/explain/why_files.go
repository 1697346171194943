package explain

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/plan"
)

const maskedVerdict = "masked: a read-only copy with placeholders for its secrets"

func ruleOf(e *layout.Entry) string {
	return fmt.Sprintf("%s %s (%s)", e.KindName(), e.Target, e.Origin)
}

func (p box) whyPath(path string) Answer {
	place := p.Tree.Lookup(path)
	e, quoted := place.Entry, hostpath.Quote(place.Path)
	a := Answer{Kind: "path", Subject: filepath.Clean(path), Verdict: "not visible", Rule: "no rule shows it", Change: "--ro " + quoted}
	if options := p.OptionsToRun(place.Path); options != "" {
		a.Change = options
	}
	if place.Path != a.Subject {
		a.Subject += " -> " + place.Path
	}
	switch {
	case hostpath.Within(p.State, p.Real(path)):
		a.Rule, a.Change = "no box sees nsbox's state", ""
	case e != nil && e.Origin.Kind == layout.UserConfig:
		a.Verdict, a.Rule, a.Change = "hidden", ruleOf(e), ""
		if e.Kind != mounts.KindHidden {
			a.Verdict = "visible, read-only"
		}
	case p.whyHomeFile(&a, path, place):
	case e != nil && e.Origin.Kind == layout.Secrets:
		a.Verdict, a.Rule, a.Change = maskedVerdict, ruleOf(e), p.RevealOption(e.Target).String()
	case e != nil && e.Origin.Kind == layout.Repository && e.IsMasked():
		a.Verdict, a.Rule, a.Change = "visible, read-only, and extended by nsbox", ruleOf(e), "list those files in .gitignore"
	case e != nil && e.Kind == mounts.KindHidden:
		a.Verdict, a.Rule, a.Change = "hidden", ruleOf(e), "take away that rule"
	case place.Info != nil && place.Info.Mode().Type() == os.ModeSocket && !hostpath.WithinAny(p.Spec.Sockets, place.Path):
		a.Verdict, a.Rule = "closed, if a program of the host listens there", "a box connects only to its own sockets, and to those that you name"
	case e != nil && e.Kind == mounts.KindBind && !p.Layout.IsHome(e.Mount):
		p.whyBind(&a, place)
	case e != nil && e.Kind == mounts.KindFile:
		a.Verdict, a.Rule = "visible, read-only, and written by nsbox", ruleOf(e)
	case e != nil && (e.Kind == mounts.KindProc || e.Kind == mounts.KindDev):
		a.Verdict, a.Rule, a.Change = "the box has its own "+e.Target, ruleOf(e), "--rw "+quoted
		if e.Kind == mounts.KindProc {
			a.Change = "--host-proc"
		}
	case e != nil && e.Writable:
		a.Verdict, a.Rule = "not visible: the box has its own "+e.Target, ruleOf(e)
	case slices.ContainsFunc(p.Tree, func(e layout.Entry) bool { return hostpath.Within(place.Path, e.Target) }):
		a.Verdict, a.Rule = "read-only, and holds only what is mounted beneath it", "no rule shows the rest"
	}
	if hostpath.Within(filepath.Join(p.Home, ".ssh"), path) && place.Info == nil {
		a.Rule += "; with --ssh HOST, git and ssh work and the keys stay outside"
	}
	if _, err := os.Lstat(path); err != nil && place.Info == nil {
		// No option would help, since a mount needs a source.
		a.Verdict, a.Change = a.Verdict+"; nothing is there on the host", ""
	}
	return a
}

// whyHomeFile completes the answer if the profile copies, shares or leaves out that path of the real home. It reports
// whether the profile does.
func (p box) whyHomeFile(a *Answer, path string, place layout.Place) bool {
	for _, skip := range p.HomePlan.Skipped {
		if hostpath.Within(skip.Path, filepath.Clean(path)) {
			a.Rule = "left out: " + skip.Reason
			return true
		}
	}
	for _, c := range p.HomePlan.Copies {
		isCopy := place.Entry != nil && place.Entry.Mount == p.Layout.Home && c.Target == place.Path
		isOriginal := place.Entry == nil && c.Source == p.Real(path)
		if isCopy || isOriginal {
			a.Verdict, a.Rule, a.Change = "visible as a writable copy at "+c.Target, fmt.Sprintf("%s (%s)", c.Kind, p.ByProfile()), hideOption(c.Source)
			if c.Withheld {
				a.Verdict += ", without its credentials"
			}
			return true
		}
	}
	for _, m := range p.HomePlan.Mounts[1:] {
		if rest, ok := strings.CutPrefix(filepath.Clean(path), m.Source); ok && place.Entry == nil && hostpath.Within(m.Source, path) {
			*a = p.whyPath(m.Target + rest)
			return true
		}
	}
	return false
}

func (p box) whyBind(a *Answer, place layout.Place) {
	e, mount := place.Entry, place.Path
	if p.Real(place.Path) != p.Real(place.Host) {
		mount = place.Host + ":" + place.Path
	}
	a.Verdict, a.Rule, a.Change = "visible, read-only", ruleOf(e), "--rw "+hostpath.Quote(mount)
	switch {
	case e.Writable:
		a.Verdict, a.Change = "visible, writable", "--ro "+hostpath.Quote(mount)
		if place.Path != p.Project.Path {
			a.Change += " or " + hideOption(place.Host)
		}
		if e.Origin.Kind == layout.Guarded {
			a.Rule += "; hooks and settings that would make git run a command stay in the box"
		}
	case e.Origin.Kind == layout.Repository:
		a.Change = "--git rw"
	}
	if place.Executable() && (!p.Spec.StrictExec || !e.Writable) {
		a.Verdict += ", runnable"
	}
}

// whyProgram answers for a program's name. It also reports whether the box or the host has the program.
func (p box) whyProgram(name string) (a Answer, installed bool) {
	a = Answer{Kind: "program", Subject: name, Verdict: "not runnable"}
	if path, place := p.onPath(name); path != "" {
		a.Rule = ruleOf(place.Entry)
		if p.Spec.StrictExec && place.Entry.Writable {
			a.Rule, a.Change = "strict-exec, and "+a.Rule, "--strict-exec=false"
		} else {
			a.Verdict = "runnable as " + path
			if place.Info != nil && place.Info.Mode()&os.ModeSetuid != 0 {
				a.Rule += "; it is setuid, and a box gains no privileges"
			}
		}
		return a, true
	}
	onHost, err := p.Host.LookPath(name)
	switch {
	case err != nil:
		a.Rule, a.Change = "it is not on your PATH outside either", "install it outside the box"
		return a, false
	case p.Allowlist.Value:
		a.Rule, a.Change = fmt.Sprintf("it is not on the allowlist (%s)", p.Allowlist.Origin), "--bin "+hostpath.Quote(name)
	case p.Tree.Lookup(onHost).Executable():
		a.Rule, a.Change = fmt.Sprintf("the box's PATH (%s) lacks its folder", cmp.Or(p.Env.Find("PATH"), &plan.Variable{}).Origin), "--env "+hostpath.Quote("PATH="+filepath.Dir(onHost)+":/usr/bin")
	default:
		place := p.whyPath(onHost)
		a.Rule, a.Change = place.Subject+" is "+place.Verdict, cmp.Or(place.Change, "--ro "+hostpath.Quote(onHost))+", and run it by that path"
	}
	return a, true
}

// onPath looks for a program on the box's PATH. The path is empty if there is none.
func (p box) onPath(name string) (path string, place layout.Place) {
	for _, dir := range filepath.SplitList(cmp.Or(p.Env.Find("PATH"), &plan.Variable{}).Value) {
		path := filepath.Join(dir, name)
		if place := p.Tree.Lookup(path); filepath.IsAbs(dir) && place.Executable() {
			return path, place
		}
	}
	return "", layout.Place{}
}

// hideOption returns the option that hides a host path, whose name may look like a pattern.
func hideOption(path string) string {
	return "--hide " + hostpath.Quote(hostpath.QuoteGlob(path))
}
