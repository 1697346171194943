package hostpath

import "path/filepath"

// Argument spells a path of the project for an nsbox command that the user pastes in the folder cwd.
func Argument(project, cwd, path string) string {
	if project != cwd && !filepath.IsAbs(path) {
		path = filepath.Join(project, path)
	} else if path[0] == '-' || path[0] == '~' { // it must not pass for an option or for the home
		path = "./" + path
	}
	return Quote(path)
}
