package gitguard

import (
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
)

// harmless reports whether a box may add, change or remove a setting: none of
// these makes git run a command or read more config. The rest of git's keys,
// and those of later versions, are left to the user.
func harmless(s gitconfig.Setting) bool {
	section, _, name, hasSub := s.Parts()
	if hasSub {
		section += ".*"
	}
	switch section {
	case "advice", "color", "color.*", "index", "feature", "column", "rerere":
		return true
	case "core":
		return oneOf(name, "filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf eol safecrlf "+
			"quotepath abbrev whitespace commentchar compression longpaths preloadindex untrackedcache splitindex "+
			"sparsecheckout sparsecheckoutcone commitgraph multipackindex") ||
			name == "repositoryformatversion" && oneOf(s.Value, "0 1") ||
			name == "fsmonitor" && s.Value == "false"
	case "extensions":
		return oneOf(name, "worktreeconfig relativeworktrees") ||
			name == "objectformat" && oneOf(s.Value, "sha1 sha256") ||
			name == "refstorage" && oneOf(s.Value, "files reftable")
	case "user", "author", "committer":
		return oneOf(name, "name email useconfigonly")
	case "branch":
		return oneOf(name, "autosetupmerge autosetuprebase sort")
	case "branch.*":
		return oneOf(name, "merge rebase description vscode-merge-base gh-merge-base github-pr-owner-number") ||
			oneOf(name, "remote pushremote") && harmlessURL(s.Value)
	case "remote":
		return name == "pushdefault" && harmlessURL(s.Value)
	case "remote.*":
		return oneOf(name, "fetch push tagopt prune prunetags mirror skipdefaultupdate skipfetchall promisor partialclonefilter followremotehead gh-resolved") ||
			oneOf(name, "url pushurl") && harmlessURL(s.Value)
	case "submodule":
		return oneOf(name, "active fetchjobs")
	case "submodule.*":
		return oneOf(name, "active branch ignore shallow fetchrecursesubmodules") ||
			name == "url" && harmlessURL(s.Value) ||
			name == "update" && oneOf(s.Value, "checkout rebase merge none")
	case "init":
		return name == "defaultbranch"
	case "commit":
		return oneOf(name, "gpgsign verbose cleanup")
	case "tag":
		return oneOf(name, "gpgsign sort")
	case "pull":
		return oneOf(name, "rebase ff")
	case "push":
		return oneOf(name, "default autosetupremote followtags")
	case "fetch":
		return oneOf(name, "prune prunetags parallel writecommitgraph")
	case "merge":
		return oneOf(name, "ff conflictstyle renames renamelimit autostash log")
	case "rebase":
		return oneOf(name, "autosquash autostash updaterefs")
	case "diff":
		return oneOf(name, "algorithm renames renamelimit context colormoved mnemonicprefix noprefix")
	case "status":
		return oneOf(name, "short branch showstash")
	case "log":
		return oneOf(name, "date decorate follow abbrevcommit")
	case "gc":
		return oneOf(name, "auto autodetach autopacklimit")
	case "maintenance":
		return oneOf(name, "auto strategy")
	case "lfs":
		return name == "repositoryformatversion"
	case "lfs.*":
		return oneOf(name, "access locksverify")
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
