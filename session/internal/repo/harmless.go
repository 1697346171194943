package repo

import (
	_ "embed" // for keys.txt
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
)

//go:embed keys.txt
var keyTable string

// keyRows has the rows of keys.txt by section. Each session reads a config, so a row is split only when it is needed.
var keyRows = sync.OnceValue(func() map[string][]string {
	rows := map[string][]string{}
	for line := range strings.Lines(keyTable) {
		if class, rest, _ := strings.Cut(line, " "); class != "#" {
			section, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			rows[section] = append(rows[section], line)
		}
	}
	delete(rows, "")
	return rows
})

// keyClass returns the class that keys.txt gives to a key, or "" if it gives none.
func keyClass(s gitconfig.Setting) (class string) {
	section, _, name, hasSub := s.Parts()
	if hasSub {
		section += ".*"
	}
	for _, row := range keyRows()[section] {
		if fields := strings.Fields(row); slices.Contains(fields[2:], name) {
			return fields[0]
		} else if slices.Contains(fields[2:], "*") {
			class = fields[0]
		}
	}
	return class
}

// harmless reports whether a setting may pass from a box to the host, going by its text alone.
func harmless(s gitconfig.Setting) bool {
	class := keyClass(s)
	if values, ok := strings.CutPrefix(class, "="); ok {
		return oneOf(s.Value, strings.ReplaceAll(values, ",", " "))
	}
	return class == "any" || class == "url" && harmlessURL(s.Value) || class == "refspec" && harmlessRefspec(s.Value)
}

// harmlessRefspec refuses one by which the user's next fetch would overwrite or prune their own branches and tags.
func harmlessRefspec(refspec string) bool {
	_, to, stores := strings.Cut(refspec, ":")
	return !stores || strings.HasPrefix(to, "refs/remotes/") && !strings.Contains(to, ":")
}

// MayWrite reports whether a box could have turned one config into the other, going by the kinds of key that differ.
func MayWrite(before, after string) bool {
	old, errOld := gitconfig.ParseKeys(before)
	now, errNow := gitconfig.ParseKeys(after)
	for key, list := range old.ChangesTo(now) {
		if keyClass(gitconfig.Setting{Key: key}) != "remote" && !all(append(list, old[key]...), harmless) {
			return false
		}
	}
	return errOld == nil && errNow == nil
}

// HarmlessPart judges what a box wrote in the config of a repository that is not guarded, by the rules
// for one that is. It returns before with the changes that may reach the host, and whether those are all.
func HarmlessPart(before, after string) (text string, whole bool) {
	old, errOld := gitconfig.ParseKeys(before)
	now, errNow := gitconfig.ParseKeys(after)
	if errOld != nil || errNow != nil {
		return "", false
	}
	changes := old.ChangesTo(now)
	passed := config{real: old, visible: old, private: changes, isNew: before == ""}.passing(changes)
	if bare, ok := changes["core.bare"]; ok && before == "" {
		passed["core.bare"] = bare
	}
	return gitconfig.Rewrite(before, passed), len(passed) == len(changes)
}

// harmlessURL refuses what starts a helper program (ext::, unknown schemes) or could pass for
// an option of ssh. It also refuses a path: a push runs the hooks of a repository there.
func harmlessURL(url string) bool {
	if colon, slash := strings.IndexByte(url, ':'), strings.IndexByte(url, '/'); colon < 0 || 0 <= slash && slash < colon {
		return false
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
	plainHost := host != "" && strings.Trim(host, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@:._-~[]+=") == ""
	return plainHost && !likeOption && !hasControl(url)
}
