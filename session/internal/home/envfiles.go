package home

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/settings"
)

// maxFolders bounds the search of one folder of skills or plugins.
const maxFolders = 20_000

// coverEnvFiles puts a copy without secrets over each .env file in the read-only
// folders, where a skill or a plugin keeps its keys. A folder that is too large to
// search is left out.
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
				return fs.SkipDir // these hold what is published
			case entry.IsDir() && entry.Name() == ".git":
				p.cover(path+"/config", target+"/config", ".gitconfig") // a private clone's address has a token
				return fs.SkipDir
			case entry.IsDir():
				if folders++; folders > maxFolders {
					return fs.ErrInvalid
				}
			case entry.Type().IsRegular() && (settings.IsEnvFile(path) || settings.IsEnvFile(target)) && !p.isEntry(target):
				p.cover(path, target, ".env")
			}
			return nil
		})
		if err != nil {
			p.skip(m.Source, "it has over 20,000 folders")
			p.plan.Mounts = slices.DeleteFunc(p.plan.Mounts, func(other mounts.Mount) bool { return hostpath.Within(m.Target, other.Target) })
		}
	}
}

// isEntry reports whether the user's profile names this very file.
func (p *planner) isEntry(target string) bool {
	return slices.ContainsFunc(p.Entries, func(e Entry) bool { return filepath.Join(p.Target, e.Path) == target })
}

// cover mounts a filtered copy at target, unless nothing in the file is withheld.
func (p *planner) cover(path, target, syntax string) {
	file, err := safefs.ReadFile(safefs.Cwd, path, maxSmall)
	filtered, _ := p.filter(settings.Rules{}, syntax, path, string(file.Data))
	isSame := filtered.Text == string(file.Data) || syntax != ".env" && filtered.Withheld == nil
	if isSame && !errors.Is(err, unix.EFBIG) {
		return
	}
	p.plan.Mounts = slices.DeleteFunc(p.plan.Mounts, func(m mounts.Mount) bool { return m.Target == target })
	p.plan.Mounts = append(p.plan.Mounts, mounts.File(target, filtered.Text))
}
