package private

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// Mirror fills a folder with a bare repository that has the branches of a checkout's repository, and its HEAD. It has
// nothing else of the original, and empty folders on which to mount the objects.
func (h Host) Mirror(ctx context.Context, gitDir, folder string) error {
	for _, name := range []string{"refs", "objects", "large/objects", "large/lfs/objects"} {
		if err := os.MkdirAll(filepath.Join(folder, name), 0o755); err != nil {
			return err
		}
	}
	common := repo.CommonOf(gitDir)
	s, err := readSide(ctx, h.Git, common)
	if err != nil {
		return err
	}
	var packed []string
	for _, name := range slices.Sorted(maps.Keys(s.Values)) {
		if strings.HasPrefix(name, "refs/heads/") && !strings.HasPrefix(name, "refs/heads/"+refs.ForkBranch) && refs.IsObjectID(s.Values[name]) {
			packed = append(packed, s.Values[name]+" "+name)
		}
	}
	head := s.Resolve(s.Heads[headName(gitDir)])
	if !refs.IsObjectID(head) {
		head = "ref: refs/heads/nsbox/none"
	}
	if shallow := s.view.Text(refs.Shallow); shallow != "" {
		err = writeIn(folder, refs.Shallow, shallow)
	} else {
		_ = os.Remove(filepath.Join(folder, refs.Shallow)) // it exists only if the project was shallow before
	}
	config := formatOf(common) + "[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n"
	return errors.Join(err, writeIn(folder, "config", config), writeIn(folder, "packed-refs", lines(packed)), writeIn(folder, "HEAD", head+"\n"))
}
