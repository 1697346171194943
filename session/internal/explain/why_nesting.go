package explain

import (
	"slices"

	"github.com/nsbox/nsbox/session/internal/config"
)

// sandboxes are the programs that need a mount namespace, by the names that their errors show.
var sandboxes = []string{"bwrap", "bubblewrap", "unshare", "srt", "podman", "buildah", "flatpak", "firejail", "nsjail"}

// whyNesting answers for a program that fails because the box cannot make mount namespaces.
func (p box) whyNesting(program string) (a Answer, fails bool) {
	a = Answer{Kind: "program", Subject: program, Verdict: `cannot make a sandbox, and fails with ENOSPC or "No space left on device"`,
		Rule: "a box has no mount namespaces of its own", Change: "--nested"}
	if p.Spec.StrictExec {
		a.Change = "--strict-exec=false " + a.Change
	}
	if p.Allowlist.Value {
		a.Change += " --" + config.Bin.Name + " " + program
	}
	return a, p.Spec.NoNesting && slices.Contains(sandboxes, program)
}
