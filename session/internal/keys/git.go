package keys

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
)

// Git is the config that the user's git has in the project. Git itself has read it,
// and so has decided which conditional includes apply.
type Git struct {
	outside Outside
	dir     string
	guarded bool

	all map[string]gitSetting // the last of each key
	own map[string]gitSetting // the same without the repository's
}

type gitSetting struct {
	value        string
	file         string // empty for a variable
	inRepository bool
}

// ReadGit runs git in dir. Give dir as the user typed it and not its real path, since an includeIf
// can name a link. Guarded says that a box cannot write the config of a repository.
func ReadGit(o Outside, dir string, guarded bool) (*Git, error) {
	g := &Git{outside: o, dir: dir, guarded: guarded, all: map[string]gitSetting{}, own: map[string]gitSetting{}}
	text, err := g.ask("config", "--list", "--null", "--show-scope", "--show-origin")
	if err != nil {
		return nil, hint.Default(err, "check your settings with: git config --list")
	}
	for row := range slices.Chunk(strings.Split(text, "\x00"), 3) { // scope, origin and setting
		if len(row) < 3 {
			break
		}
		key, value, hasValue := strings.Cut(row[2], "\n")
		if !hasValue {
			value = "true"
		}
		s := gitSetting{value: value, inRepository: !slices.Contains([]string{"system", "global", "command"}, row[0])}
		if file, ok := strings.CutPrefix(row[1], "file:"); ok && filepath.IsAbs(file) {
			s.file = file
		} else if ok {
			s.file = dir + "/" + file
		}
		key = strings.Replace(key, "gpg.openpgp.program", "gpg.program", 1)
		if g.all[key] = s; !s.inRepository {
			g.own[key] = s
		}
	}
	return g, nil
}

func (g *Git) ask(args ...string) (string, error) {
	return g.outside.ask(func(cmd *exec.Cmd) { cmd.Dir, cmd.Env = g.dir, append(cmd.Env, "PWD="+g.dir) }, "git", args...)
}

// IsOn reports whether a key is set to anything but false, such as true or if-asked.
func (g *Git) IsOn(key string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(g.all[key].value))
}

// Identity returns the settings that say who commits and signs, as for $GIT_CONFIG_PARAMETERS.
func (g *Git) Identity() string {
	var list []string
	for key := range strings.FieldsSeq("user.name user.email user.signingkey author.name author.email committer.name committer.email commit.gpgsign tag.gpgsign") {
		if s, ok := g.all[key]; ok {
			list = append(list, "'"+key+"="+strings.ReplaceAll(s.value, "'", `'\''`)+"'")
		}
	}
	return strings.Join(list, " ")
}

// check refuses a setting that a box could write.
func (g *Git) check(key string, s gitSetting) error {
	isConfig := strings.Contains(filepath.Clean(s.file), ".git/") && strings.TrimSuffix(filepath.Base(s.file), ".worktree") == "config"
	if s.inRepository && isConfig && g.guarded {
		return nil
	}
	if err := g.outside.Check(s.file); err != nil {
		return fmt.Errorf("your %s: %w", key, err)
	}
	return nil
}
