package home

import (
	"cmp"
	"path/filepath"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/settings"
)

// Secret is a part of an agent's settings that a box gets only if the user agrees.
type Secret struct {
	File    string // on the host
	Setting string // such as mcpServers.github

	// OfSomeProject is set if the user's settings do not show that this project needs it.
	OfSomeProject bool
}

func (p *planner) allowed(s Secret) bool { return p.Allowed != nil && p.Allowed(s) }

// filter applies rules to a file. The rules that it returns have the answers, and ask no more.
func (p *planner) filter(rules settings.Rules, name, onHost, text string) (settings.Copy, *settings.Rules) {
	answers := map[string]bool{}
	rules.Allowed = func(setting string) bool {
		answers[setting] = p.allowed(Secret{File: onHost, Setting: setting})
		return answers[setting]
	}
	filtered := rules.Filter(name, text)
	rules.Allowed = func(setting string) bool { return answers[setting] }
	return filtered, &rules
}

// addFiltered reads the file while planning, so that the user can be asked about its secrets.
func (p *planner) addFiltered(c Copy) {
	limit := int64(maxSmall)
	if filepath.Ext(c.Path) == ".json" {
		limit = maxCopy
	}
	text, stamp, err := p.readOwnPart(c, limit)
	var filtered settings.Copy
	switch {
	case err != nil && c.Kind != Shell: // without its settings an agent could lack a guard
		p.plan.unread = cmp.Or(p.plan.unread, safefs.PathError("read", c.Source, err))
	case err != nil:
		p.skip(c.Source, "it is unreadable, or larger than 1 MiB")
		return
	case c.Kind == Shell:
		filtered = settings.Shell(c.Path, text)
		c.Loads = filtered.Loads
		p.plan.Mounts = append(p.plan.Mounts, mounts.File(c.Target, filtered.Text))
	default:
		filtered, c.Rules = p.filter(*c.Rules, c.Path, c.Named, text)
	}
	c.Text, c.Lacks, c.Withheld, c.stamp = filtered.Text, filtered.Withheld, filtered.Withheld != nil, stamp
	if c.Text != text {
		c.stamp += " " + digest([]byte(c.Text))
	}
	p.plan.Copies = append(p.plan.Copies, c)
}
