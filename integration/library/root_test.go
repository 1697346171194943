//go:build linux

package library

import (
	"os"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
)

// git deletes .git/worktrees with its last record, and makes it again for the next.
func TestBindInAFolderThatWasMadeAgain(t *testing.T) {
	t.Parallel()
	rig.Need(t, "unshare")
	as(t, rig.New, func(t *testing.T, spec nsbox.Spec) {
		rig.Check(t, os.WriteFile("source", nil, 0o644))
		root, err := mounts.NewRoot()
		rig.Check(t, err)
		rig.Check(t, root.Add(mounts.Bind(spec.Dir, "/work")))
		rig.Check(t, root.Add(mounts.Mount{Kind: mounts.KindDir, Target: "/work/records/old"}))
		rig.Check(t, os.RemoveAll("records"))
		rig.Check(t, os.Mkdir("records", 0o755))
		rig.Check(t, root.Add(mounts.Bind(spec.Dir+"/source", "/work/records/new")))
		if _, err := os.Lstat("records/new"); err != nil {
			t.Errorf("no mount point in the new folder: %v", err)
		}
	}, "unshare", "--map-root-user", "--mount")
}
