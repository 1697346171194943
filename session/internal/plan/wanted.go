package plan

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// searchPaths list the folders in which a language looks for libraries. They pass, and
// each folder that the box lacks is a request.
var searchPaths = strings.Fields(`NODE_PATH PYTHONPATH RUBYLIB PERL5LIB CLASSPATH
	LD_LIBRARY_PATH LIBRARY_PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH`)

// editorFiles are the settings of the editors that run in a terminal, and so in a box.
var editorFiles = map[string]string{
	"vi": ".vimrc .vim", "vim": ".vimrc .vim .config/vim", "nvim": ".config/nvim .local/share/nvim",
	"nano": ".nanorc .config/nano", "emacs": ".emacs .emacs.d .config/emacs", "hx": ".config/helix", "micro": ".config/micro",
}

// wantedPaths returns the paths that the user's variables and shell lead to, in every project.
func wantedPaths(in *Inputs, s *site) (list []follow.Wanted) {
	for _, name := range searchPaths {
		for _, dir := range filepath.SplitList(in.Host.Getenv(name)) {
			list = append(list, follow.Wanted{By: "a program that reads $" + name, Path: dir})
		}
	}
	// Agents open the editor for a long prompt.
	if command := strings.Fields(cmp.Or(in.Host.Getenv("VISUAL"), in.Host.Getenv("EDITOR"))); len(command) > 0 && len(in.Profile.Find) > 0 {
		for name := range strings.FieldsSeq(editorFiles[filepath.Base(command[0])]) {
			list = append(list, follow.Wanted{By: "your editor", Path: "~/" + name})
		}
	}
	if s.work.has(toolchain.MiseSigns) { // its config.toml is copied
		list = append(list, follow.Wanted{By: "mise", Path: "~/.config/mise/tasks"}, follow.Wanted{By: "mise", Path: "~/.config/mise/conf.d"})
	}
	for _, c := range s.home.Copies {
		if hostpath.WithinAny(s.writable, c.Source) {
			continue // a box could have chosen the names
		}
		for _, script := range c.Loads {
			if part := shellPart(&in.User, os.Expand(script, in.Host.Getenv)); part != "" {
				list = append(list, follow.Wanted{By: c.Named, Path: part})
			}
		}
	}
	return list
}

// shellPart returns what a box needs in order to have the functions and aliases of a script that
// a shell's start file loads, or "" if that has none.
func shellPart(u *User, script string) string {
	script = strings.Replace(script, "~/", u.Home+"/", 1)
	name, inHome := strings.CutPrefix(filepath.Clean(script), u.Home+"/")
	if !inHome || strings.Contains(name, "complet") { // an agent presses no tab key
		return ""
	}
	text := readText(u.Real(script), 1<<20)
	if !slices.ContainsFunc([]string{"() {", "(){", "alias ", "function "}, func(sign string) bool { return strings.Contains(text, sign) }) {
		return ""
	}
	// A script that is named after its folder, as ~/.nvm/nvm.sh is, needs the rest of that.
	top, _, _ := strings.Cut(name, "/")
	if tool, hidden := strings.CutPrefix(top, "."); hidden && filepath.Ext(name) == ".sh" && strings.HasPrefix(filepath.Base(name), tool) {
		name = top
	}
	return "~/" + name
}
