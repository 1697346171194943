// Package settings makes the copies of the user's settings that a box gets: of
// shell start files, of git's config and of the agents' own files. Each function
// takes the text of a file, and returns what is known to be harmless in it.
package settings

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/pattern"
	"github.com/nsbox/nsbox/mounts/secret"
	"github.com/nsbox/nsbox/session/internal/envfile"
)

// Copy is the text that a box gets in place of a file.
type Copy struct {
	Text string

	// Withheld names the settings that Text lacks since they may hold a secret.
	// It holds no value, and so may be printed.
	Withheld []string

	// Loads are the files that a shell's start file reads with "source". They may hold variables.
	Loads []string
}

func (c *Copy) withhold(name string) {
	if !slices.Contains(c.Withheld, name) {
		c.Withheld = append(c.Withheld, name)
	}
}

// Rules says which parts of an agent's file a box may have. In a path of keys,
// "*" is any one key.
type Rules struct {
	// Own are the members that enter as they are, such as the agent's own login.
	Own [][]string

	// ByFolder are the tables and lists that have an entry for each project's folder.
	ByFolder [][]string

	// State is set for a file in which the agent keeps notes of its own, which may be
	// about any project. Of those only plain values enter.
	State bool

	Project []string // the real paths that count as this project
	Keys    []string // the variables that are the agent's own; NAME or PREFIX_*

	// Allowed reports whether the user lets the box have the secrets of a setting.
	Allowed func(name string) bool
}

// Filter returns the copy of an agent's file, whose name tells its syntax.
func (r Rules) Filter(name, text string) Copy {
	switch {
	case IsGitConfig(name):
		return Git(text)
	case IsEnvFile(name):
		return r.envFile(text)
	case filepath.Ext(name) == ".toml":
		return r.toml(text)
	case filepath.Ext(name) == ".rules":
		return approvals(text)
	}
	return r.json(text)
}

// IsGitConfig reports whether a path in the home is one of git's.
func IsGitConfig(path string) bool { return path == ".gitconfig" || path == ".config/git/config" }

// IsEnvFile reports whether a path is that of a .env file, and not of a sample for one.
func IsEnvFile(path string) bool {
	name := filepath.Base(path)
	isSample := slices.Contains([]string{".example", ".sample", ".template"}, filepath.Ext(name))
	return (name == ".env" || strings.HasPrefix(name, ".env.")) && !isSample
}

// envFile keeps the harmless variables, and the agent's own.
func (r Rules) envFile(text string) (c Copy) {
	vars, err := envfile.Parse([]byte(text))
	var kept strings.Builder
	hasSecret := err != nil
	for _, v := range vars {
		switch {
		case !pattern.Fits(r.Keys, v.Name) && !secret.HarmlessVariable(v.Name, v.Value):
			hasSecret = true
		case strings.ContainsAny(v.Value, " \n#'\""):
			kept.WriteString(v.Name + "='" + v.Value + "'\n")
		default:
			kept.WriteString(v.Name + "=" + v.Value + "\n")
		}
	}
	const name = "a variable"
	switch {
	case hasSecret && r.Allowed(name), !hasSecret && plainComments(text, "#"):
		return Copy{Text: text}
	case hasSecret:
		c.withhold(name)
	}
	c.Text = kept.String()
	return c
}

// approvals filters the list of commands that Codex may run unasked. Codex adds a line whenever the user
// approves a command in any project, and such a command can have a secret in it.
func approvals(text string) Copy {
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool {
		return strings.HasSuffix(strings.TrimSpace(line), `decision="allow")`) && !secret.HarmlessCommand(line)
	})
	return Copy{Text: strings.Join(lines, "")}
}

// plainComments reports whether whatever follows one of the marks on a line is a few
// plain words. People keep old tokens in comments, so any other file enters without its comments.
func plainComments(text string, marks ...string) bool {
	for line := range strings.Lines(text) {
		for _, mark := range marks {
			if _, comment, found := strings.Cut(strings.ReplaceAll(line, "://", ":"), mark); found && !plainText(comment) {
				return false
			}
		}
	}
	return true
}

func plainText(text string) bool {
	text = strings.Trim(text, "#{} \t\r\n")
	return secret.Harmless("", text) && !strings.Contains(text, ":") && secret.HarmlessCommand(text)
}
