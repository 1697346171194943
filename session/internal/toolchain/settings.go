package toolchain

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
)

// SettingsFile is one of a manager's files.
type SettingsFile struct {
	Path string // relative to the home
	Host string // where the host has it instead, if a variable moves it
}

// FilesOn returns m's files, given the caller's environment.
func (m *Manager) FilesOn(getenv func(string) string) (files []SettingsFile) {
	for spec := range strings.FieldsSeq(m.Files) {
		moves := strings.Split(spec, "=$")
		file := SettingsFile{Path: moves[0]}
		if rest, ok := strings.CutPrefix(file.Path, ".config/"); ok {
			moves = append(moves, "XDG_CONFIG_HOME/"+rest)
		}
		for _, move := range moves[1:] {
			variable, rest, _ := strings.Cut(move, "/")
			if place := getenv(variable); filepath.IsAbs(place) && file.Host == "" {
				file.Host = filepath.Join(place, rest)
			}
		}
		files = append(files, file)
	}
	return files
}

// ForBox removes from a file the settings that would fail in a box: the host's folders
// for caches and the like, and the proxy if the box has a network of its own.
func (m *Manager) ForBox(text string, ownNetwork bool) string {
	// Maven's proxies are one element, over any number of lines.
	before, rest, _ := strings.Cut(text, "<proxies>")
	if _, after, closed := strings.Cut(rest, "</proxies>"); closed && ownNetwork {
		text = before + after
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if !m.failsInBox(strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")), ownNetwork) {
			out.WriteString(line)
		}
	}
	return out.String()
}

func (m *Manager) failsInBox(setting string, ownNetwork bool) bool {
	end := strings.IndexAny(setting, "=:> ")
	if end < 0 || strings.TrimSpace(setting[end+1:]) == "" {
		return false // its value is on other lines, which would be left without a name
	}
	// Tools spell one name as cache-dir, CACHE_DIR and cacheDir.
	name := strings.Map(func(r rune) rune {
		if strings.ContainsRune(`-_<"`, r) {
			return -1
		}
		return r
	}, strings.ToLower(setting[:end]))
	isProxy := slices.Contains([]string{"proxy", "httpproxy", "httpsproxy", "systemprop.http.proxyhost", "systemprop.https.proxyhost"}, name)
	return ownNetwork && isProxy || slices.Contains(strings.Fields(m.Places), name)
}

// movesFile reports whether a variable says where one of m's files is.
func (m *Manager) movesFile(variable string) bool {
	words := strings.FieldsFunc(m.Files, func(r rune) bool { return strings.ContainsRune("=/ \t\n", r) })
	return slices.Contains(words, "$"+variable)
}

// Variable reports whether NAME=VALUE is a setting of m's that makes sense in a
// box. Clean is the entry without its credentials, or "" if it is nothing else.
func (m *Manager) Variable(entry string, ownNetwork bool) (clean string, ok bool) {
	name, _, _ := strings.Cut(entry, "=")
	for prefix := range strings.FieldsSeq(m.Variables) {
		inFamily := strings.HasSuffix(prefix, "_") && strings.HasPrefix(name, prefix)
		if name != prefix && !inFamily {
			continue
		}
		if m.movesFile(name) || m.failsInBox(strings.TrimPrefix(entry, prefix), ownNetwork) {
			return "", false
		}
		return mounts.WithoutCredentials("", entry), true
	}
	return "", false
}
