package home

import (
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// minExcerpted is the size from which a file costs a start too much to read each time.
const minExcerpted = 64 << 10

// readOwnPart returns the text of a file that is filtered, and its stamp. Of a large one that
// has an entry for each project, it returns an excerpt with this project's. [Plan.Prepare]
// saves that beside the sandbox home, and later starts use it until the file changes.
func (p *planner) readOwnPart(c Copy, limit int64) (text, stamp string, err error) {
	var st unix.Stat_t
	if c.Rules == nil || c.Rules.ByFolder == nil || unix.Stat(c.Source, &st) != nil || st.Size < minExcerpted {
		file, err := safefs.ReadFile(safefs.Cwd, c.Source, limit)
		return string(file.Data), hostStamp(&file.Stat), err
	}
	rules := *c.Rules
	rules.Allowed = nil
	header := "nsbox-excerpt 1 " + digest(fmt.Appendf(nil, "%s %d %#v", hostStamp(&st), st.Ctim.Nano(), rules)) + "\n"
	path := filepath.Join(filepath.Dir(p.Dir), "excerpt-"+digest([]byte(c.Path))[:16])
	saved, _ := safefs.ReadFile(safefs.Cwd, path, limit) // without it, the file is read
	if text, isCurrent := strings.CutPrefix(string(saved.Data), header); isCurrent {
		return text, hostStamp(&st), nil
	}
	file, err := safefs.ReadFile(safefs.Cwd, c.Source, limit)
	if err != nil {
		return "", "", err
	}
	// Its secrets stay for now, since the user's answers can change before the file does.
	rules.Allowed = func(string) bool { return true }
	excerpt := rules.Filter(c.Path, string(file.Data))
	if excerpt.Withheld != nil { // it cannot be parsed, and the caller has to find that too
		return string(file.Data), hostStamp(&st), nil
	}
	p.plan.excerpts = append(p.plan.excerpts, savedExcerpt{path, header + excerpt.Text})
	return excerpt.Text, hostStamp(&st), nil
}

type savedExcerpt struct{ path, text string }
