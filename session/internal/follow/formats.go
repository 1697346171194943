package follow

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/jsonc"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

type format int

const (
	formatJSON format = iota
	formatTOML
	formatGit
	formatPairs
	formatMarkdown
	formatFrontMatter
)

func formatOf(name string) format {
	switch {
	case isProse(name):
		return formatMarkdown
	case filepath.Ext(name) == ".toml":
		return formatTOML
	case filepath.Ext(name) == ".env":
		return formatPairs
	}
	return formatJSON
}

func (from source) format() format {
	switch {
	case from.Git:
		return formatGit
	case from.Pairs:
		return formatPairs
	case isProse(from.host) && from.depth == 0 && len(from.Patterns) > 0: // what settings include is instructions
		return formatFrontMatter
	}
	return formatOf(from.host)
}

// A visitor gets each value as [jsonc.Walk] describes.
type visitor = func(keys []string, index int, text string)

func (f format) walk(data []byte, enter func(keys []string) bool, visit visitor) error {
	switch f {
	case formatGit:
		return walkGit(data, visit)
	case formatPairs:
		walkPairs(string(data), visit)
		return nil
	case formatFrontMatter:
		walkFrontMatter(string(data), visit)
		return nil
	case formatTOML:
		return tomlfile.Walk(data, visit)
	}
	return jsonc.Walk(data, enter, visit)
}

// ValuesAt returns, for each path of keys, the values that a JSON or TOML file has at or beneath it.
// It reads what it can of a malformed file.
func ValuesAt(name string, data []byte, paths ...[]string) [][]string {
	values := make([][]string, len(paths))
	leadsTo := func(keys, path []string) bool { return len(keys) <= len(path) && slices.Equal(keys, path[:len(keys)]) }
	enter := func(keys []string) bool {
		return slices.ContainsFunc(paths, func(path []string) bool { return leadsTo(keys, path) || leadsTo(path, keys) })
	}
	_ = formatOf(name).walk(data, enter, func(keys []string, _ int, text string) {
		for i, path := range paths {
			if leadsTo(path, keys) {
				values[i] = append(values[i], text)
			}
		}
	})
	return values
}

// Beneath returns, sorted, the values of a JSON or TOML file that have one of these keys above them.
func Beneath(name string, data []byte, under []string) (values []string) {
	// A malformed file has no settings.
	_ = formatOf(name).walk(data, func([]string) bool { return true }, func(keys []string, index int, text string) {
		if slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(under, key) }) {
			values = append(values, fmt.Sprint(keys, index, text))
		}
	})
	slices.Sort(values)
	return values
}

// walkPairs reads a=b, a: b and a "b" alike, as the package managers write them.
func walkPairs(text string, visit visitor) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line), "export "))
		if end := strings.IndexAny(line, "=: \t"); end > 0 {
			value, _, _ := strings.Cut(line[end:], " #")
			visit([]string{line[:end]}, 0, strings.Trim(value, "=: \t\"'"))
		}
	}
}

// walkFrontMatter gives each line of the YAML that starts a Markdown file, under the
// outermost key. That is enough to find the paths in it, however they are nested.
func walkFrontMatter(text string, visit visitor) {
	first, text, _ := strings.Cut(strings.TrimPrefix(text, "\ufeff"), "\n")
	if strings.TrimSpace(first) != "---" {
		return
	}
	key := ""
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "---") {
			return
		}
		if !strings.Contains(" \t\r\n-#", line[:1]) {
			key, line, _ = strings.Cut(line, ":")
		}
		visit([]string{strings.TrimSpace(key)}, 0, line)
	}
}

func walkGit(data []byte, visit visitor) error {
	settings, err := gitconfig.Parse(string(data))
	for _, s := range settings {
		if section, sub, name, hasSub := s.Parts(); hasSub {
			visit([]string{section, sub, name}, 0, s.Value)
		} else {
			visit([]string{section, name}, 0, s.Value)
		}
	}
	return err
}

// imports returns the paths after an @ in Markdown. As in the agents, code is no import.
func imports(text string) (paths []string) {
	fenced := false
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~") {
			fenced = !fenced
		}
		if fenced || !strings.Contains(line, "@") {
			continue
		}
		for i, part := range strings.Split(strings.ReplaceAll(line, `\ `, "\x00"), "`") {
			for word := range strings.FieldsSeq(part) {
				if path, ok := strings.CutPrefix(strings.TrimLeft(word, "*_("), "@"); ok && i%2 == 0 {
					path, _, _ = strings.Cut(strings.TrimRight(path, "*_).,;:"), "#")
					paths = append(paths, strings.ReplaceAll(path, "\x00", " "))
				}
			}
		}
	}
	return paths
}
