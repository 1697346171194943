package gitguard

import (
	_ "embed" // for keys.txt
	"strings"
	"sync"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
)

//go:embed keys.txt
var keyTable string

// classes maps "section name" to its class in keys.txt.
var classes = sync.OnceValue(func() map[string]string {
	classes := map[string]string{}
	for line := range strings.Lines(keyTable) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[0] != "#" {
			for _, name := range fields[2:] {
				classes[fields[1]+" "+name] = fields[0]
			}
		}
	}
	return classes
})

// classOf returns "" for a key that keys.txt does not have.
func classOf(s gitconfig.Setting) string {
	section, _, name, hasSub := s.Parts()
	if hasSub {
		section += ".*"
	}
	if class, ok := classes()[section+" "+name]; ok {
		return class
	}
	return classes()[section+" *"]
}

// harmless reports whether a box may add, change or remove a setting.
func harmless(s gitconfig.Setting) bool {
	class := classOf(s)
	if values, ok := strings.CutPrefix(class, "="); ok {
		return oneOf(s.Value, strings.ReplaceAll(values, ",", " "))
	}
	return class == "any" || class == "url" && harmlessURL(s.Value)
}

// Allows reports whether a box may turn one config into another, going by their text alone.
func Allows(before, after string) bool {
	own := movedOrDeleted(before, after)
	_, keys := rewriteConfig(before, after, func(s gitconfig.Setting) bool { return harmless(s) || own(s) })
	return keys == nil
}

// movedOrDeleted returns a test for the user's own settings that are gone from
// after, or that came along when a remote or a branch was renamed or copied.
func movedOrDeleted(before, after string) func(gitconfig.Setting) bool {
	old, _ := gitconfig.Parse(before) // rewriteConfig refuses what does not parse
	now, _ := gitconfig.Parse(after)
	unnamed := func(s gitconfig.Setting) gitconfig.Setting {
		section, _, name, _ := s.Parts()
		return gitconfig.Setting{Key: section + "." + name, Value: s.Value, Bare: s.Bare}
	}
	movable := func(s gitconfig.Setting) bool {
		section, _, _, hasSub := s.Parts()
		return hasSub && oneOf(section, "remote branch")
	}
	had, has, values := map[string]bool{}, map[string]bool{}, map[gitconfig.Setting]bool{}
	for _, s := range old {
		had[s.Key] = true
		if movable(s) {
			values[unnamed(s)] = true
		}
	}
	for _, s := range now {
		has[s.Key] = true
	}
	return func(s gitconfig.Setting) bool {
		if !has[s.Key] {
			emptied := len(now) == 0
			return !emptied && (movable(s) || !safeguard(s))
		}
		return !had[s.Key] && movable(s) && values[unnamed(s)]
	}
}

// safeguard reports whether git could run more, check less, prune more or talk to another server without a setting.
func safeguard(s gitconfig.Setting) bool {
	section, _, _, _ := s.Parts()
	turnsOff := !s.Bare && (s.Value == "" || oneOf(strings.ToLower(s.Value), "false no off 0"))
	return turnsOff || oneOf(s.Key, safeguardKeys) || oneOf(section, safeguardSections)
}

const (
	safeguardKeys = "core.attributesfile core.hookspath core.protecthfs core.protectntfs core.sshcommand core.worktree " +
		"clean.requireforce merge.verifysignatures"
	safeguardSections = "extensions fetch filter fsck gc gpg hook http include includeif protocol receive safe transfer url"
)

func oneOf(word, list string) bool {
	for item := range strings.SplitSeq(list, " ") {
		if item == word {
			return true
		}
	}
	return false
}

// harmlessURL refuses what starts a helper program (ext::, unknown schemes) or
// could pass for an option of ssh.
func harmlessURL(url string) bool {
	if path, ok := localPath(url); ok {
		return plainPath(path) && !strings.ContainsAny(path[:1], "-~") && !strings.ContainsAny(path, "%[")
	}
	overHTTP := strings.HasPrefix(url, "https://") || strings.HasPrefix(url, "http://")
	if scheme, rest, ok := strings.Cut(url, "://"); ok {
		if !oneOf(scheme, "https http ssh git git+ssh ssh+git") {
			return false
		}
		url = rest
	} else if _, rest, _ := strings.Cut(url, ":"); strings.HasPrefix(rest, ":") {
		return false
	}
	host, _, _ := strings.Cut(url, "/")
	// Git decodes a URL before it looks at it. Only over HTTP does no command line get the result.
	if at := strings.LastIndexByte(host, '@'); overHTTP && at > 0 {
		host = strings.ReplaceAll(host[:at], "%", "") + host[at:]
	}
	host = strings.ReplaceAll(host, "%40", "@")
	likeOption := strings.HasPrefix(host, "-") || strings.Contains(host, "@-")
	plainHost := host != "" && strings.Trim(host, letters+digits+"@:._-~[]+=") == ""
	return plainHost && !likeOption && !hasControl(url)
}

// localPath returns the path in a URL that git serves on this machine.
func localPath(url string) (string, bool) {
	if strings.HasPrefix(url, "file:///") {
		return url[len("file://"):], true
	}
	colon, slash := strings.IndexByte(url, ':'), strings.IndexByte(url, '/')
	return url, url != "" && (colon < 0 || 0 <= slash && slash < colon)
}
