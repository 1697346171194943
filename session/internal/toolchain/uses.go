package toolchain

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// One start reads at most this many scripts, of at most this size.
const (
	maxScripts    = 40
	maxScriptSize = 256 << 10
)

// scriptFiles, at the top of a project, have commands at the starts of their lines.
const scriptFiles = "Makefile makefile GNUmakefile justfile Justfile .justfile Taskfile.yml Taskfile.yaml .envrc .pre-commit-config.yaml lefthook.yml"

// launchers run the program or the script that is named after them.
var launchers = strings.Fields("sh bash . source npx bunx uvx uv poetry pnpm yarn bundle run exec time xargs cross-env entry: run: cmd:")

// markers maps the name or the extension of a file to its programs, where the name does not tell them.
var markers = map[string]string{
	".envrc": "direnv", ".tf": "terraform tofu", "Chart.yaml": "helm", "kustomization.yaml": "kubectl", "cdk.json": "aws",
	"samconfig.toml": "aws", "serverless.yml": "aws", ".gcloudignore": "gcloud", "WORKSPACE": "bazel", "MODULE.bazel": "bazel", "build.sbt": "sbt",
}

// Uses maps the names of the programs that a project seems to run to the file that shows
// it. A box can have written those files, so a use is only ever a reason to ask.
type Uses struct {
	By        map[string]string
	Variables map[string]string // the same for the variables that its commands read

	dir        string // where the project's files are
	attributes string
	read       map[string]bool
}

// UsesOf searches the top of a project: the names of its files, its scripts, and its MCP servers.
func UsesOf(dir string) *Uses {
	u := &Uses{By: map[string]string{}, Variables: map[string]string{}, dir: dir, read: map[string]bool{}}
	for _, e := range list(dir) {
		name := e.Name()
		for program := range strings.FieldsSeq(markers[name] + " " + markers[filepath.Ext(name)]) {
			u.add(program, name)
		}
		if name[0] == '.' || listed(".toml .json .yaml .yml .cfg .ini", filepath.Ext(name)) || strings.Contains(name, ".config.") {
			// As in .sops.yaml, .psqlrc, fly.toml and playwright.config.ts.
			stem, _, _ := strings.Cut(strings.ToLower(strings.TrimPrefix(name, ".")), ".")
			u.add(stem, name)
			u.add(strings.TrimSuffix(stem, "rc"), name)
		}
		switch {
		case listed(scriptFiles, name):
			u.Commands(u.text(name), name)
		case name == "package.json" || name == ".mcp.json":
			u.addJSON(name)
		case name == ".husky":
			u.addHooks(dir + "/.husky")
		case name == ".gitattributes":
			u.attributes = u.text(name)
		}
	}
	return u
}

// add notes that a file uses a program. Of several files it keeps the one that sorts first,
// so that a request reads the same at each start.
func (u *Uses) add(program, by string) {
	if old, ok := u.By[program]; !ok || by < old {
		u.By[program] = by
	}
}

// text returns a file, or nothing if it has been read before.
func (u *Uses) text(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(u.dir, path)
	}
	if u.read[path] || len(u.read) == maxScripts {
		return ""
	}
	file, err := safefs.ReadFile(safefs.Cwd, path, maxScriptSize)
	if err != nil || strings.HasPrefix(string(file.Data), "\x7fELF") {
		return ""
	}
	u.read[path] = true
	return strings.TrimPrefix(string(file.Data), "\ufeff")
}

// Commands adds the programs in shell text, and those in the project's scripts that it runs.
func (u *Uses) Commands(text, by string) {
	for line := range strings.Lines(text) {
		// These signs start a recipe of make, an item of YAML, or a command in git's config.
		if line = strings.TrimLeft(line, " \t@-+!"); line == "" || line[0] == '#' {
			continue
		}
		for _, reference := range strings.Split(line, "$")[1:] {
			reference = strings.TrimLeft(reference, "{(")
			name := strings.TrimSuffix(reference, strings.TrimLeft(reference, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"))
			u.Variables[name] = min(cmp.Or(u.Variables[name], by), by)
		}
		for _, program := range follow.Programs(line, launchers) {
			u.add(strings.ToLower(filepath.Base(program)), by) // a Makefile has $(KUBECTL)
			if filepath.IsLocal(program) && strings.ContainsAny(program, "/.") && !strings.ContainsAny(program, "$:=") {
				u.Commands(u.text(program), filepath.Clean(program))
			}
		}
	}
}

func (u *Uses) addJSON(name string) {
	var file struct {
		Scripts, Dependencies, DevDependencies map[string]string
		MCPServers                             map[string]struct{ Command string }
	}
	_ = json.Unmarshal([]byte(u.text(name)), &file) // the tool itself reports a bad one
	for _, script := range file.Scripts {
		u.Commands(script, name)
	}
	for program := range browsers {
		if file.Dependencies[program]+file.DevDependencies[program] != "" {
			u.add(program, name)
		}
	}
	for _, server := range file.MCPServers {
		u.Commands(server.Command, name)
	}
}

func (u *Uses) addHooks(dir string) {
	for _, e := range list(dir) {
		if !strings.Contains(e.Name(), ".") {
			u.Commands(u.text(dir+"/"+e.Name()), "the hook "+e.Name())
		}
	}
}

// Git adds the hooks, filters, drivers and credential helpers of a git directory. Of the
// drivers in the user's own config, only those count that the project's attributes name.
func (u *Uses) Git(gitDir, usersConfig string) {
	u.addHooks(gitDir + "/hooks")
	users, _ := gitconfig.Parse(usersConfig) // git itself reports a bad one
	own, _ := gitconfig.Parse(u.text(gitDir + "/config"))
	logsIn := false
	for _, s := range own { // GitHub needs no credential helper, since --secret lends its token
		logsIn = logsIn || strings.HasPrefix(s.Key, "remote.") && strings.HasPrefix(s.Value, "http") && !strings.Contains(s.Value, "github.com/")
	}
	for i, s := range append(users, own...) {
		switch section, sub, name, _ := s.Parts(); {
		case section == "credential" && name == "helper" && logsIn:
			if s.Value != "" && !strings.ContainsAny(s.Value[:1], "!/") {
				s.Value = "git-credential-" + s.Value
			}
		case !listed("clean smudge process textconv driver command", name):
			continue
		case section != "hook" && i < len(users) && !strings.Contains(u.attributes, "="+sub):
			continue
		}
		u.Commands(s.Value, "git's "+s.Key)
	}
}
