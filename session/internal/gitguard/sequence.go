package gitguard

import (
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
)

// sequences checks what an unfinished rebase or cherry-pick would run when the
// user continues it.
func (s *sweep) sequences(d dir) {
	const strategies = "ort recursive resolve octopus ours subtree"
	for _, name := range [...]string{"rebase-merge", "rebase-apply"} {
		sub, ok := s.child(d, name)
		if !ok {
			continue
		}
		now, changed := s.compare(sub, "strategy")
		builtIn := now.kind == file && oneOf(strings.TrimSpace(now.data), strategies)
		if changed && now.kind != absent && !builtIn {
			s.revert(sub, "strategy", now, "a merge strategy that is a program")
		}
		s.todo(sub, "git-rebase-todo")
		sub.close()
	}
	if sub, ok := s.child(d, "sequencer"); ok {
		defer sub.close()
		now, changed := s.compare(sub, "opts")
		settings, err := gitconfig.Parse(now.data)
		custom := func(c gitconfig.Setting) bool { return c.Key == "options.strategy" && !oneOf(c.Value, strategies) }
		builtIn := now.kind == file && err == nil && !slices.ContainsFunc(settings, custom)
		if changed && now.kind != absent && !builtIn {
			s.revert(sub, "opts", now, "a merge strategy that is a program")
		}
	}
}

// todo turns a rebase's new exec lines into comments.
func (s *sweep) todo(d dir, name string) {
	const what = "commands for git rebase --continue to run"
	now, changed := s.compare(d, name)
	if !changed || now.kind == absent {
		return
	}
	if now.kind != file {
		s.revert(d, name, now, what)
		return
	}
	known := map[string]bool{}
	for line := range strings.Lines(s.baseline[d.join(name)].data) {
		known[line] = true
	}
	var text strings.Builder
	for line := range strings.Lines(now.data) {
		if command := strings.TrimLeft(line, " \t\r"); !known[line] && (strings.HasPrefix(command, "exec") || strings.HasPrefix(command, "x")) {
			text.WriteString("# ")
		}
		text.WriteString(line)
	}
	if text.Len() != len(now.data) {
		s.replace(d, name, change{rejected: now}, entry{file, now.mode, text.String()}, what)
	}
}
