package home

import (
	"bytes"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// setUpKeys are the members in which agents keep what their users set up. An agent
// rewrites the rest of these files by itself.
var setUpKeys = []string{"mcpServers", "mcp_servers", "mcp", "hooks", "permissions", "permission", "enabledPlugins"}

// Changes reads the box's copies of the agent's settings. The function that it returns gives a notice for each
// copy in which the box has since changed one of setUpKeys, because the agent tells the user that this is saved.
func (p *Plan) Changes() (report func() []error) {
	read := func(path string) []byte {
		file, _ := safefs.ReadFile(safefs.Cwd, filepath.Join(p.dir, path), maxSmall) // one that is missing has no settings
		return file.Data
	}
	before := make([][]byte, len(p.settings))
	for i, path := range p.settings {
		before[i] = read(path)
	}
	return func() (notices []error) {
		for i, path := range p.settings {
			now := read(path)
			if !bytes.Equal(before[i], now) && !slices.Equal(follow.Beneath(path, before[i], setUpKeys), follow.Beneath(path, now, setUpKeys)) {
				notices = append(notices, hint.Errorf("what the box changed in %q does not go back to the host, since that is a copy", "~/"+path).
					Hint("to have it everywhere and for good, make that change outside the box"))
			}
		}
		return notices
	}
}
