package follow

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/settings"
)

// setting follows one value. Index is its place in a list.
func (s *search) setting(from source, kind Kind, index int, text string) {
	switch kind {
	case Guards, Commands, Arguments:
		s.command(command{from, kind, kind == Guards && !from.project}, text, index == 0 && kind != Arguments)
	case URLs:
		s.addURL(from, text)
	case Models:
		s.model(from, text)
	case Keys, Variables:
		for _, name := range variablesIn(text) {
			if kind == Keys && !from.hostile && !from.project {
				s.Pass = append(s.Pass, name)
			} else if s.Getenv(name) != "" {
				s.add(Need{By: from.host, Variable: name})
			}
		}
	default:
		for _, at := range s.named(from, kind, text) {
			switch kind {
			case Includes:
				s.include(from, at)
			case Files:
				s.file(from, at)
			case Hooks:
				s.gitHooks(from, at)
			case Signers:
				s.signers(from, at)
			default:
				s.data(from, at)
			}
		}
	}
}

// model passes the key of a model's provider, without which the agent would use
// another provider. A project may choose the model, but never brings a key.
func (s *search) model(from source, text string) {
	provider, _, _ := strings.Cut(strings.ToUpper(strings.ReplaceAll(text, "-", "_")), "/")
	key := provider + "_API_KEY"
	// The key of moonshotai is MOONSHOT_API_KEY, but X_API_KEY is not that of xai.
	if brand := strings.TrimSuffix(strings.TrimSuffix(provider, "AI"), "_"); len(brand) > len("OPEN") && s.Getenv(key) == "" {
		key = brand + "_API_KEY"
	}
	switch {
	case !envfile.ValidName(key) || s.Getenv(key) == "":
	case from.hostile || from.project:
		s.add(Need{By: from.host, Guard: true, Variable: key})
	default:
		s.Pass = append(s.Pass, key)
	}
}

// variablesIn returns text if it is a name, and else those in $X, ${X} and {env:X}.
func variablesIn(text string) (names []string) {
	if envfile.ValidName(text) {
		return []string{text}
	}
	for _, rest := range strings.Split(strings.NewReplacer("{env:", "$", "${env:", "$", "${", "$").Replace(text), "$")[1:] {
		if name := rest[:nameLength(rest)]; name != "" {
			names = append(names, name)
		}
	}
	return names
}

// named returns the places that a setting's value may stand for.
func (s *search) named(from source, kind Kind, text string) []place {
	text = strings.TrimPrefix(strings.TrimPrefix(text, ":(optional)"), "file://")
	_, inner, isReference := strings.Cut(text, "{file:")
	if isReference {
		text, _, _ = strings.Cut(inner, "}")
	}
	// A stranger's /*/*/* could make a start search the whole disk.
	if strings.Contains(text, "*") && (from.hostile || from.project) {
		return nil
	}
	if at, ok := s.locate(text); ok {
		return s.glob(at)
	}
	// Other relative paths start from the project.
	fromFile := kind == Includes || isReference || kind == Files && !from.Git
	if !fromFile || from.real == "" || text == "" || filepath.Clean(text) == "." {
		return nil
	}
	at := from.join("../" + text)
	if !from.Git && !s.exists(at.host) {
		at.host = filepath.Join(from.real, "..", text) // some agents start from where a link leads
	}
	return s.glob(at)
}

// signers brings git's file of public keys. People often keep it in ~/.ssh, from which nothing
// is ever mounted. In that case the box gets a copy of the lines that have a public key.
func (s *search) signers(from source, at place) {
	need, found, ok := s.inspect(from, at)
	_, err := s.resolver.Resolve(at.host) // fails for a link that a box could have made
	usersOwn := ok && err == nil && !from.hostile && from.confined == ""
	if usersOwn && filepath.Dir(at.host) == filepath.Join(s.Home, ".ssh") && found.Mode.IsRegular() {
		file, _ := safefs.ReadFile(safefs.Cwd, found.Real, maxSmall) // if this fails, it is reported as missing from the box
		for line := range strings.Lines(string(file.Data)) {
			if strings.Contains(line, " AAAA") && !strings.HasPrefix(line, "#") {
				need.Text += line
			}
		}
	}
	if need.Text == "" {
		s.file(from, at)
		return
	}
	need.Refused = ""
	s.add(need)
}

// include brings more settings, and reads them.
func (s *search) include(from source, at place) {
	need, found, ok := s.inspect(from, at)
	if !ok || found.Mode.IsDir() {
		return
	}
	// People move credentials into an included file to keep them out of their dotfiles.
	filtered := from.Git && filterGit(&need, found.Real)
	if !filtered && need.Refused == "" && !isProse(found.Real) && holdsCredential(found.Real) {
		need.refuse(becauseCredential, "--ro")
	}
	s.add(need)
	from.place, from.depth = at, from.depth+1
	if need.Text != "" && from.depth <= gitconfig.MaxIncludeDepth && s.first("read "+from.Name, at.box) {
		from.real, from.hostile = found.Real, hostpath.WithinAny(s.Writable, found.Real)
		s.parse(from, []byte(need.Text))
	}
	readable := from.Git || isProse(found.Real) || from.has(Includes)
	if need.Refused == "" && need.Text == "" && readable && from.depth <= gitconfig.MaxIncludeDepth {
		s.read(from)
	}
}

// filterGit gives the box the harmless keys of a git config in place of the file. It
// reports whether the file is such a config.
func filterGit(need *Need, real string) bool {
	if need.Refused != "" {
		return false
	}
	file, err := safefs.ReadFile(safefs.Cwd, real, maxSmall)
	if _, syntax := gitconfig.Parse(string(file.Data)); err != nil || syntax != nil {
		need.refuse(becauseCredential, "--ro")
		return false
	}
	filtered := settings.Git(string(file.Data))
	if filtered.Withheld != nil {
		need.refuse(becauseCredential, "--ro")
	}
	if filtered.Text != string(file.Data) {
		need.Text, need.Filtered = filtered.Text+"\n", true
	}
	return true
}

// file brings a file, or asks for a folder.
func (s *search) file(from source, at place) {
	need, found, ok := s.inspect(from, at)
	switch {
	case !ok:
		return
	case need.Refused != "":
	case isCode(found):
		s.script(command{source: from}, at)
		return
	default:
		need.unread, need.Real = need.Real, "" // see [Need.Judge]
	}
	s.add(need)
}

// gitHooks brings the hooks in a folder, and nothing else of it. Git passes over a
// missing hook in silence, so those that can stop a commit or a push are guards.
func (s *search) gitHooks(from source, dir place) {
	need, found, ok := s.inspect(from, dir)
	if ok && (!need.Ask || !need.Own) {
		s.add(need)
	} else if ok {
		entries, _ := os.ReadDir(found.Real) // git could not run them either
		for _, e := range entries {
			name, at := e.Name(), dir.join(e.Name())
			blocks := strings.HasPrefix(name, "pre-") || strings.HasSuffix(name, "-msg") || name == "reference-transaction"
			hook, _ := s.resolver.Resolve(at.host) // git skips what it cannot execute
			if (blocks || strings.HasPrefix(name, "post-")) && filepath.Ext(name) == "" && hook.Mode.IsRegular() && hook.Mode&0o111 != 0 {
				s.script(command{source: from, guard: blocks}, at)
			}
		}
	}
}
