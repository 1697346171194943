//go:build linux

package forks

import "testing"

func TestDiffListsTheCommitsThatAMergeWouldBring(t *testing.T) {
	t.Parallel()
	w := project(t)
	in(w, "x", "echo 1 >new; git add new; git commit -qm ':the subject'").OK()
	w.Nsbox("diff", "--fork", "x").OK().Says("the newest commits on nsbox/x", " :the subject\n", "nsbox:   A new\n", "git log -p ..nsbox/x")
	w.Nsbox("diff", "--fork", "x", "new").OK().Omits("the subject")
	w.Nsbox("diff", "--fork", "x", "--json").OK().Quiet()
}
