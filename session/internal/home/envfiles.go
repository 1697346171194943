package home

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/pattern"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/settings"
)

// maxFolders bounds the search of one folder of skills or plugins.
const maxFolders = 20_000

// keyFiles are the names, besides .env, under which skills and plugins keep their keys.
var keyFiles = []string{
	"credentials", "credentials.json", "client_secret*.json", "token.json", "tokens.json", "auth.json", "secrets.json", "secrets.toml",
	"secrets.y*ml", "service*account*.json", ".netrc", ".token", "*.env", "*.key", "id_rsa", "id_ed25519",
}

// settingsFiles hold the MCP servers and the options of skills and plugins, which sometimes include a key.
var settingsFiles = []string{"*mcp.json", "plugin.json", "*-extension.json", "config.json", "settings.json", "settings.local.json"}

// coverEnvFiles puts a copy without secrets over each .env file and file of settings in the read-only folders,
// and an empty one over other files of keys. A folder that is too large to search is left out.
func (p *planner) coverEnvFiles() {
	for _, m := range slices.Clone(p.plan.Mounts[1:]) {
		if m.Writable || m.Kind != mounts.KindBind || hostpath.WithinAny(p.Writable, m.Source) {
			continue
		}
		folders := 0
		err := filepath.WalkDir(m.Source, func(path string, entry fs.DirEntry, err error) error {
			target := m.Target + path[len(m.Source):]
			switch {
			case err != nil: // the box cannot list it either
			case entry.IsDir() && (entry.Name() == "node_modules" || entry.Name() == "site-packages"):
				return fs.SkipDir // published packages have no secrets of the user's
			case entry.IsDir() && slices.Contains(p.plan.own, strings.TrimPrefix(target, p.Target+"/")):
				return fs.SkipDir // the box has its own
			case entry.IsDir() && entry.Name() == ".git":
				p.cover(path+"/config", target+"/config", withoutCloneToken)
				return fs.SkipDir
			case entry.IsDir():
				if folders++; folders > maxFolders {
					return fs.ErrInvalid
				}
			case !entry.Type().IsRegular() || path == m.Source && p.isEntry(target):
			case settings.IsEnvFile(path) || settings.IsEnvFile(target):
				p.cover(path, target, func(text string) string {
					filtered, _ := p.filter(settings.Rules{}, ".env", path, text)
					return filtered.Text
				})
			case entry.Name() == ".envrc":
				p.cover(path, target, func(text string) string { return settings.Shell(".envrc", text).Text })
			case entry.Name() == ".npmrc":
				p.cover(path, target, func(text string) string { return mounts.WithoutCredentials(".npmrc", text) })
			case pattern.Fits(settingsFiles, entry.Name()):
				p.cover(path, target, func(text string) string { return p.withoutKeys(path, text) })
			case pattern.Fits(keyFiles, entry.Name()) && !p.allowed(Secret{File: path, Setting: "the text"}):
				p.cover(path, target, func(string) string { return "" })
			}
			return nil
		})
		if err != nil {
			p.skip(m.Source, "it has over 20,000 folders")
			p.plan.Mounts = slices.DeleteFunc(p.plan.Mounts, func(other mounts.Mount) bool { return hostpath.Within(m.Target, other.Target) })
		}
	}
}

// withoutKeys filters a file of [settingsFiles], and asks once for all that it withholds.
// A marketplace also has the plugins that are not installed, and nobody misses their keys.
func (p *planner) withoutKeys(path, text string) string {
	if filepath.Base(path) == "plugin.json" && !strings.Contains(text, `"mcpServers"`) {
		return text // it only describes the plugin
	}
	filtered := settings.Rules{Allowed: func(string) bool { return false }}.Filter(path, text)
	mayBeMissed := filtered.Withheld != nil || filtered.Text == "" && text != "" // an empty copy means that it is no JSON
	if mayBeMissed && !strings.Contains(path, "/plugins/marketplaces/") && p.allowed(Secret{File: path, Setting: "a setting"}) {
		return text
	}
	return filtered.Text
}

// isEntry reports whether the user's profile names this very file.
func (p *planner) isEntry(target string) bool {
	return slices.ContainsFunc(p.Entries, func(e Entry) bool { return filepath.Join(p.Target, e.Path) == target })
}

// withoutCloneToken filters the config of a clone, whose address may have a token.
func withoutCloneToken(text string) string {
	if filtered := settings.Git(text); filtered.Withheld != nil {
		return filtered.Text
	}
	return text
}

// cover mounts a filtered copy at target, unless nothing in the file is withheld.
func (p *planner) cover(path, target string, filter func(text string) string) {
	file, err := safefs.ReadFile(safefs.Cwd, path, maxSmall)
	text := filter(string(file.Data))
	if text == string(file.Data) && !errors.Is(err, unix.EFBIG) {
		return
	}
	p.plan.Mounts = slices.DeleteFunc(p.plan.Mounts, func(m mounts.Mount) bool { return m.Target == target })
	p.plan.Mounts = append(p.plan.Mounts, mounts.File(target, text))
}
