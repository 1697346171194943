package home

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
)

// projectFile holds the path of a home's project. It lies beside the home, where no box can see it.
const projectFile = "project"

// NoteProject records whose home this is, if it is a project's own. If that fails, gc just never offers to remove the home.
func (p *Plan) NoteProject(stateDir, project string) {
	folder := filepath.Dir(p.dir)
	if hostpath.Within(filepath.Join(stateDir, "homes"), folder) && unix.Access(filepath.Join(folder, projectFile), unix.F_OK) != nil {
		_ = state.WriteFile(filepath.Join(folder, projectFile), []byte(state.Key(stateDir, project)))
	}
}

// Stored lists the folders that hold sandbox homes, by project. The first release noted no project, so its homes
// are matched by name against the known ones. The rest are listed under "".
func Stored(stateDir string, known []string) map[string][]string {
	all := map[string][]string{}
	profiles, _ := os.ReadDir(filepath.Join(stateDir, "homes")) // what cannot be listed is neither counted nor removed
	for _, profile := range profiles {
		byName := map[string]string{}
		for _, project := range known {
			byName[filepath.Dir(Folder(stateDir, profile.Name(), project, ""))] = project
		}
		homes, _ := os.ReadDir(filepath.Join(stateDir, "homes", profile.Name()))
		for _, entry := range homes {
			folder := filepath.Join(stateDir, "homes", profile.Name(), entry.Name())
			project := byName[folder]
			if noted, _ := state.ReadFile(filepath.Join(folder, projectFile), 0, unix.PathMax); filepath.IsAbs(string(noted)) {
				project = state.PathOf(stateDir, string(noted))
			}
			all[project] = append(all[project], folder)
		}
	}
	return all
}

// Remove deletes a folder that Stored listed. No box may be using it.
func Remove(folder string) error {
	// The note goes last, so that gc finds the rest after a kill.
	if info, err := os.Lstat(folder); err == nil && info.IsDir() {
		_ = safefs.RemoveAll(filepath.Join(folder, "home")) // the next call reports what is left
	}
	return safefs.RemoveAll(folder)
}
