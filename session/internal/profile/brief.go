package profile

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

// Brief says how an agent is told about its box, beside the user's own
// instructions and hooks and never in their place.
type Brief struct {
	// Args are added to a call that starts a chat. {text} stands for the brief.
	Args []string
	// Beside names flags that an agent takes from only one place in its command
	// line. Args go next to the last of them that the user gave.
	Beside []string
	// Env sets variables. A value that starts with ":" or "," joins the user's list.
	Env []string
	// Files are made for the box, read-only. {text} stands for the brief.
	Files []BriefFile
	// MarksTurns is set if a hook among these tells of each prompt.
	MarksTurns bool
}

// BriefFile is a file beneath /.nsbox, or one that starts with ~/.
type BriefFile struct{ Path, Content string }

func (p *Profile) addBriefFile(f tomlfile.Field) error {
	path := f.Key[2]
	if !strings.HasPrefix(path, "/.nsbox/") && !strings.HasPrefix(path, "~/") || filepath.Clean(path) != path {
		return f.Errorf("bad path %q in brief.files", path).Hint("give a plain path that starts with /.nsbox/ or ~/")
	}
	content, err := f.One()
	p.Brief.Files = slices.DeleteFunc(p.Brief.Files, func(old BriefFile) bool { return old.Path == path })
	p.Brief.Files = append(p.Brief.Files, BriefFile{path, content})
	return err
}

// AddTo returns an agent's arguments with those of the brief.
func (b Brief) AddTo(args []string, text string) []string {
	at := 0
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if slices.ContainsFunc(b.Beside, func(flag string) bool { return strings.HasPrefix(args[i], flag) }) {
			at = i
		}
	}
	added := slices.Clone(b.Args)
	for i := range added {
		added[i] = strings.ReplaceAll(added[i], "{text}", text)
	}
	return slices.Concat(args[:at], added, args[at:])
}
