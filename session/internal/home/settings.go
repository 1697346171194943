package home

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// addSettings reads the file while planning, so that the user can be told what it loses.
func (p *planner) addSettings(c Copy) {
	if p.resolver.OffLimits(p.Real, c.Source) {
		p.skip(c.Source, "it is private")
		return
	}
	file, err := safefs.ReadFile(safefs.Cwd, c.Source, maxSmall)
	if err != nil {
		p.skip(c.Source, "it is unreadable, or larger than 1 MiB")
		return
	}
	c.Original = string(file.Data)
	c.Text = mounts.WithoutCredentials(c.Path, c.Original)
	p.plan.Copies = append(p.plan.Copies, c)
}

// writeSettings replaces the box's copy, so that no box weakens the next one's.
func writeSettings(t *tree, c Copy) error {
	if _, err := t.dir(filepath.Dir(c.Path)); err != nil {
		return err
	}
	box, err := t.read(c.Path, 2*maxSmall)
	text := c.Text + ownLogins(c, string(box.Data))
	if err == nil && usable(&box.Stat) && string(box.Data) == text {
		return nil
	}
	return t.write(c.Path, []byte(text), safefs.Attributes{})
}

// ownLogins returns what `npm login` wrote in the box: the lines that start with a
// registry's address. Those that name a variable came from the host.
func ownLogins(c Copy, inBox string) string {
	if c.Path != ".npmrc" {
		return ""
	}
	fromHost := slices.Collect(strings.Lines(c.Text))
	var own strings.Builder
	for line := range strings.Lines(inBox) {
		isLogin := strings.HasPrefix(line, "//") && mounts.HoldsCredential(line)
		// To npm, a carriage return starts another setting.
		if isLogin && !strings.ContainsAny(line, "$\r") && !slices.Contains(fromHost, line) {
			own.WriteString("\n" + strings.TrimSpace(line))
		}
	}
	return own.String()
}
