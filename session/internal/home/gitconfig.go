package home

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

const includeDepth = 10 // git's own limit

// followGitConfig shows the files that a git config names: its includes, and
// the global ignore file, attributes file and hooks.
func (p *planner) followGitConfig(source, target string, depth int) {
	// A config that a box can write would let it choose host files.
	if depth == 0 || hostpath.WithinAny(p.Writable, source) {
		return
	}
	config, err := readFile(unix.AT_FDCWD, source, maxSmall)
	if err != nil {
		return
	}
	for _, ref := range gitReferences(string(config.data)) {
		path, inBox := filepath.Clean(ref.path), filepath.Clean(ref.path)
		if rest, ok := strings.CutPrefix(ref.path, "~/"); ok {
			path, inBox = filepath.Join(p.Real, rest), filepath.Join(p.Target, rest)
		} else if !filepath.IsAbs(path) {
			if !ref.include {
				continue // relative to the repository
			}
			// Git starts from the config's name, not from where a link leads.
			inBox = filepath.Join(filepath.Dir(target), path)
			if path = inBox; hostpath.Within(p.Target, inBox) {
				path = filepath.Join(p.Real, inBox[len(p.Target):])
			}
		}
		if p.shown(inBox) {
			continue
		}
		real, fileType, ok := p.find(path)
		if !ok || fileType == 0 || ref.folder != (fileType == unix.S_IFDIR) || ref.folder && p.offLimits(real) {
			continue
		}
		if ref.include {
			if included, err := readFile(unix.AT_FDCWD, real, maxSmall); err != nil || holdsCredential(string(included.data)) {
				p.skip(path, "git includes it, but it is unreadable or seems to hold a credential")
				continue
			}
		}
		p.bind(real, inBox, false)
		if ref.include {
			p.followGitConfig(real, inBox, depth-1)
		} else if ref.folder {
			p.followLinks(real, inBox, 1)
		}
	}
}

type gitReference struct {
	path    string
	include bool
	folder  bool
}

// gitReferences returns the files that a git config names. It passes over
// what it does not understand, such as a value that spans lines.
func gitReferences(config string) []gitReference {
	var refs []gitReference
	section := ""
	for line := range strings.Lines(strings.TrimPrefix(config, "\ufeff")) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			end := strings.IndexAny(header, " \t]")
			section = strings.ToLower(header[:max(end, 0)])
			line = header[strings.LastIndexByte(header, ']')+1:]
		}
		key, value, _ := strings.Cut(line, "=")
		key = strings.ToLower(strings.TrimSpace(key))
		include := key == "path" && (section == "include" || section == "includeif")
		if !include && (section != "core" || key != "excludesfile" && key != "attributesfile" && key != "hookspath") {
			continue
		}
		if value = strings.TrimSpace(value); strings.HasPrefix(value, `"`) {
			value, _, _ = strings.Cut(value[1:], `"`)
		} else if i := strings.IndexAny(value, "#;"); i >= 0 {
			value = strings.TrimSpace(value[:i])
		}
		if value != "" {
			refs = append(refs, gitReference{value, include, key == "hookspath"})
		}
	}
	return refs
}

// holdsCredential guesses whether a git config has a secret in it. People move
// those into an included file to keep them out of their published dotfiles.
func holdsCredential(config string) bool {
	for line := range strings.Lines(strings.ToLower(config)) {
		key, _, _ := strings.Cut(line, "=")
		for _, word := range []string{"token", "pass", "secret", "extraheader"} {
			if strings.Contains(key, word) && !strings.HasPrefix(strings.TrimSpace(key), "#") {
				return true
			}
		}
		_, url, _ := strings.Cut(line, "://")
		host, _, _ := strings.Cut(url, "/")
		if strings.Contains(line, "password=") || strings.Contains(line, "http") && strings.Contains(host, "@") {
			return true
		}
	}
	return false
}
