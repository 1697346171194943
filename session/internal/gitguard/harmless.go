package gitguard

import (
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
)

// Besides a list of words, the values of a rule can be one of these.
const (
	anyValue = ""
	anyURL   = "URL" // one that passes harmlessURL
)

// harmlessSettings are those that a box may add, change or remove: none of them
// makes git run a command or read more config. The rest of git's keys, and those
// of later versions, are left to the user. "branch.*" stands for [branch "NAME"].
var harmlessSettings = []struct{ sections, names, values string }{
	{"advice color color.* index feature column rerere", "*", anyValue},
	{"core", "filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf eol safecrlf " +
		"quotepath abbrev whitespace commentchar compression longpaths preloadindex untrackedcache splitindex " +
		"sparsecheckout sparsecheckoutcone commitgraph multipackindex", anyValue},
	{"core", "repositoryformatversion", "0 1"},
	{"core", "fsmonitor", "false"},
	{"extensions", "worktreeconfig relativeworktrees", anyValue},
	{"extensions", "objectformat", "sha1 sha256"},
	{"extensions", "refstorage", "files reftable"},
	{"user author committer", "name email useconfigonly", anyValue},
	{"branch", "autosetupmerge autosetuprebase sort", anyValue},
	{"branch.*", "merge rebase description vscode-merge-base gh-merge-base github-pr-owner-number", anyValue},
	{"branch.*", "remote pushremote", anyURL},
	{"remote", "pushdefault", anyURL},
	{"remote.*", "fetch push tagopt prune prunetags mirror skipdefaultupdate skipfetchall promisor partialclonefilter followremotehead gh-resolved", anyValue},
	{"remote.*", "url pushurl", anyURL},
	{"submodule", "active fetchjobs", anyValue},
	{"submodule.*", "active branch ignore shallow fetchrecursesubmodules", anyValue},
	{"submodule.*", "url", anyURL},
	{"submodule.*", "update", "checkout rebase merge none"},
	{"init", "defaultbranch", anyValue},
	{"commit", "gpgsign verbose cleanup", anyValue},
	{"tag", "gpgsign sort", anyValue},
	{"pull", "rebase ff", anyValue},
	{"push", "default autosetupremote followtags", anyValue},
	{"fetch", "prune prunetags parallel writecommitgraph", anyValue},
	{"merge", "ff conflictstyle renames renamelimit autostash log", anyValue},
	{"rebase", "autosquash autostash updaterefs", anyValue},
	{"diff", "algorithm renames renamelimit context colormoved mnemonicprefix noprefix", anyValue},
	{"status", "short branch showstash", anyValue},
	{"log", "date decorate follow abbrevcommit", anyValue},
	{"gc", "auto autodetach autopacklimit", anyValue},
	{"maintenance", "auto strategy", anyValue},
	{"lfs", "repositoryformatversion", anyValue},
	{"lfs.*", "access locksverify", anyValue},
}

func harmless(s gitconfig.Setting) bool {
	section, _, name, hasSub := s.Parts()
	if hasSub {
		section += ".*"
	}
	for _, rule := range harmlessSettings {
		applies := oneOf(section, rule.sections) && (rule.names == "*" || oneOf(name, rule.names))
		if !applies {
			continue
		}
		if rule.values == anyURL {
			return harmlessURL(s.Value)
		}
		return rule.values == anyValue || oneOf(s.Value, rule.values)
	}
	return false
}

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
	if scheme, rest, ok := strings.Cut(url, "://"); ok {
		if !oneOf(scheme, "https http ssh git git+ssh ssh+git") {
			return false
		}
		url = rest
	} else if _, rest, _ := strings.Cut(url, ":"); strings.HasPrefix(rest, ":") {
		return false
	}
	host, _, _ := strings.Cut(url, "/")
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
