package layout

import (
	"fmt"
	"os"

	"github.com/nsbox/nsbox/mounts"
)

// maxSplit bounds the names in a folder that is shown name by name.
const maxSplit = 1000

// MakeRoom lets a mount be added at target, where a read-only host folder around
// it has no mount point. That folder is then shown name by name.
func (l *Layout) MakeRoom(target string) error {
	for {
		outer, ok := l.around(target)
		if !ok || !l.showsHost(outer) || outer.Writable {
			return nil
		}
		names, err := os.ReadDir(outer.Source)
		if err == nil && len(names) > maxSplit {
			err = fmt.Errorf("it has more than %d names", maxSplit)
		}
		if err != nil {
			return fmt.Errorf("cannot add a file to the box's %q: %w", outer.Target, err)
		}
		l.Add(outer.Origin, mounts.Mount{Kind: mounts.KindTmpfs, Target: outer.Target})
		for _, name := range names {
			child := outer.Mount
			child.Source, child.Target = outer.Source+"/"+name.Name(), outer.Target+"/"+name.Name()
			if link, err := os.Readlink(child.Source); err == nil {
				child = mounts.Symlink(link, child.Target)
			}
			if _, taken := l.at[child.Target]; !taken {
				l.Add(outer.Origin, child)
			}
		}
	}
}
