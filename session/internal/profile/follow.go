package profile

import (
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/pattern"
	"github.com/nsbox/nsbox/session/internal/follow"
)

// Provider is another service for the agent's model, such as Bedrock. A variable chooses it.
type Provider struct {
	Name  string
	When  []string // the variables that choose it; they always pass
	Env   []string // its settings, which pass once it is chosen
	Keys  []string // keys for it alone, which pass once it is chosen
	Login []string // variables and ~/ paths that give access to more than this service, so they never pass unasked
	Hosts []string // for --net allow; ${NAME} is a variable
}

// Follow returns the rules for the agent's settings, and those of every box.
func (p *Profile) Follow() []follow.Rule {
	listed := func(kind follow.Kind, list string) []follow.Pattern { return patterns(kind, strings.Fields(list)...) }
	git := follow.Rule{
		Name: "git", Git: true,
		In: []string{"$GIT_CONFIG_SYSTEM", "$GIT_CONFIG_GLOBAL", "/etc/gitconfig", "~/.gitconfig", "~/.config/git/config"},
		Patterns: slices.Concat(
			listed(follow.Includes, "include.path includeif.*.path"),
			listed(follow.Commands, "hook.*.command"),
			listed(follow.URLs, "http.proxy http.*.proxy"),
			listed(follow.Hooks, "core.hookspath"),
			listed(follow.Signers, "gpg.ssh.allowedsignersfile"),
			listed(follow.Files, `core.excludesfile core.attributesfile commit.template init.templatedir
				blame.ignorerevsfile diff.orderfile mailmap.file format.signaturefile fsck.skiplist fetch.fsck.skiplist
				gpg.ssh.revocationfile http.sslcainfo http.sslcapath http.*.sslcainfo http.*.sslcapath`),
			listed(follow.Arguments, `core.editor core.pager sequence.editor pager.* interactive.difffilter alias.*
				diff.external diff.*.command diff.*.textconv merge.*.driver filter.*.clean filter.*.smudge filter.*.process
				difftool.*.cmd mergetool.*.cmd trailer.*.cmd trailer.*.command`),
		),
	}
	// These variables pass, with the program or the file that they name. GIT_CONFIG_COUNT
	// is only reported, since the settings that go with it may hold a token.
	variables := follow.Rule{
		Name: "variables", In: []string{follow.Environment},
		Patterns: slices.Concat(
			listed(follow.Arguments, "EDITOR VISUAL PAGER MANPAGER GIT_EDITOR GIT_PAGER GIT_SEQUENCE_EDITOR GIT_EXTERNAL_DIFF JJ_EDITOR CC CXX"),
			listed(follow.Files, "GIT_TEMPLATE_DIR LOCALE_ARCHIVE JJ_CONFIG RIPGREP_CONFIG_PATH"),
			listed(follow.Variables, "GIT_CONFIG_COUNT"),
		),
	}
	return append(slices.Clip(p.follow), git, variables)
}

// patterns makes a pattern of each dotted setting.
func patterns(kind follow.Kind, settings ...string) (all []follow.Pattern) {
	for _, keys := range settings {
		all = append(all, follow.Pattern{Kind: kind, Keys: strings.Split(keys, ".")})
	}
	return all
}

// IsGuard reports whether a setting such as hooks.PreToolUse holds commands that can block.
func (p *Profile) IsGuard(setting string) bool {
	return slices.ContainsFunc(p.follow, func(r follow.Rule) bool {
		return slices.ContainsFunc(r.Patterns, func(g follow.Pattern) bool {
			return g.Kind == follow.Guards && pattern.Fits([]string{strings.Join(g.Keys[:min(2, len(g.Keys))], ".")}, setting)
		})
	})
}

// SettingsPath is [Profile.HostPath] for a path in one of the rules.
func (p *Profile) SettingsPath(getenv func(string) string, path string) string {
	if strings.HasPrefix(path, ".config/git/") {
		return gitMove.hostPath(getenv, path)
	}
	return p.HostPath(getenv, path)
}

// FlagValues returns what args give to a flag that takes values.
func (p *Profile) FlagValues(args []string, name string) (values []string) {
	for _, f := range p.scan(args).flags {
		if f.name == name {
			values = append(values, f.values...)
		}
	}
	return values
}
