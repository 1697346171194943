package profile

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/follow"
)

// Each check returns "" for a good value, and otherwise what one looks like.

func unless(ok bool, want string) string {
	if ok {
		return ""
	}
	return want
}

func fileName(s string) string {
	return unless(s != "" && s != "." && s != ".." && !strings.Contains(s, "/"), "a name without a folder")
}

func boolean(s string) string { return unless(s == "true" || s == "false", "true or false") }

func absolute(s string) string { return unless(filepath.IsAbs(s), "an absolute path") }

func relative(s string) string { return unless(filepath.IsLocal(s), "a relative path without ..") }

func inHome(s string) string {
	return unless(strings.HasPrefix(s, "~/"), "a path that starts with ~/")
}

// program refuses a relative path, which would let the project supply the agent.
func program(s string) string {
	return unless(fileName(s) == "" || absolute(s) == "" || inHome(s) == "", "an absolute path, a path that starts with ~/, or a name on PATH")
}

func glob(s string) string {
	_, err := filepath.Match(s, "")
	return unless(err == nil && filepath.IsLocal(s) && filepath.Clean(s) != ".", "a path in the project, which may have * and ?")
}

func variable(s string) string { return unless(envfile.ValidName(s), "the name of a variable") }

func assignment(s string) string {
	name, _, _ := strings.Cut(s, "=")
	return unless(envfile.ValidName(name) || envfile.ValidName(strings.TrimSuffix(s, "*")), "NAME, PREFIX_* or NAME=VALUE")
}

func host(s string) string {
	_, err := allowlist.ParseHosts([]string{s})
	return unless(err == nil, "a host, as for --allow-host")
}

func settingsPlace(s string) string {
	starts := func(prefix string) bool { return strings.HasPrefix(s, prefix) }
	known := s == follow.Environment || slices.ContainsFunc([]string{"~/", "/", ".../", "../", "./", "$", "-"}, starts)
	return unless(known, "~/PATH, /PATH, ../NAME, .../NAME, ./NAME, $VARIABLE, --flag or environment")
}

func url(s string) string {
	return unless(s == NoUpstream || strings.HasPrefix(s, "https://") || strings.HasPrefix(s, "http://"), "a URL that starts with https:// or http://")
}
