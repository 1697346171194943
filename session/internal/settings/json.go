package settings

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/pattern"
	"github.com/nsbox/nsbox/mounts/secret"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/jsonc"
)

// variableTables are agents' names for their tables of variables and headers, whose values
// count as secrets unless they are plainly harmless.
var variableTables = []string{"env", "environment", "set", "headers", "http_headers", "extra_headers", "customHeaders", "query_params"}

// limits are the names under which the user lists what an agent may not do. To withhold such a rule would lift it.
var limits = []string{"deny", "ask", "exclude", "excludeTools", "disabled_tools", "permission"}

func isLimit(path []string) bool {
	if strings.HasPrefix(path[0], "mcp") {
		path = path[min(2, len(path)):] // a server may have any name
	}
	return slices.ContainsFunc(path, func(key string) bool { return slices.Contains(limits, key) })
}

// minPassword is the length from which a number may be a password.
const minPassword = 6

// placeholder stands for a text that is withheld, where the agent may need some text.
const placeholder = `"withheld"`

func (r Rules) json(text string) Copy {
	root, err := jsonc.Parse([]byte(text))
	if err != nil || !root.IsContainer() {
		// The agent cannot read it either, and says so.
		return Copy{Text: only(plainText(text), text)}
	}
	w := walk{Rules: r}
	kept := w.container(nil, root)
	if w.Text = string(kept); !w.changed && plainComments(text, "//", "/*") {
		w.Text = text
	}
	return w.Copy
}

// A walk filters a JSON document. It keeps the order of the members, on which some agents' rules depend.
type walk struct {
	Rules
	Copy
	changed bool
	program []string // the command of the object that the walk is in
}

// value returns what may stay of a value, or nil.
func (w *walk) value(path []string, v jsonc.Value) []byte {
	if !v.IsContainer() {
		return w.leaf(path, v, nil)
	}
	return w.container(path, v)
}

// container is value for an object or a list.
func (w *walk) container(path []string, v jsonc.Value) []byte {
	kind, members := v.Kind(), v.Members()
	var kept [][]byte
	command := w.program // the words before a list's item
	if kind == '{' {
		w.program = programOf(members)
		defer func() { w.program = command }()
	}
	for _, m := range members {
		var value []byte
		at := path // the items of a list have its keys
		if kind == '{' {
			at = append(slices.Clip(path), m.Name)
		}
		switch {
		case matches(w.ByFolder, path, false):
			value = w.folder(m, kind)
		case kind == '[' && m.Kind() == '"':
			value = w.leaf(at, m, command)
			command = append(command, m.String())
		default:
			value = w.value(at, m)
		}
		if value != nil && kind == '{' {
			name, _ := json.Marshal(m.Name) // a string cannot fail
			value = slices.Concat(name, []byte(":"), value)
		}
		if value != nil {
			kept = append(kept, value)
		}
	}
	w.changed = w.changed || len(kept) < len(members)
	if kept == nil && len(members) > 0 && len(path) > 0 && w.isNote(path) {
		return nil // its name may be another project's
	}
	return slices.Concat([]byte{kind}, bytes.Join(kept, []byte(",")), []byte{kind + 2}) // each closing bracket is two further in ASCII
}

// folder returns what may stay of one folder's entry in a list or an object. This project's entry stays whole.
// Of a folder above the project, only the user's trust stays, since that holds for all beneath it.
func (w *walk) folder(m jsonc.Value, in byte) []byte {
	folder := m.Name
	if in == '[' {
		folder = m.String()
	}

	switch folder = filepath.Clean(folder); {
	case hostpath.WithinAny(w.Project, folder):
		return jsonc.Plain(m.Text)
	case !filepath.IsAbs(folder) || !slices.ContainsFunc(w.Project, func(own string) bool { return hostpath.Within(folder, own) }):
		return nil
	}
	if m.Kind() != '{' {
		return m.Text
	}
	trust := map[string]json.RawMessage{}
	for _, member := range m.Members() {
		if strings.Contains(strings.ToLower(member.Name), "trust") {
			trust[member.Name] = jsonc.Plain(member.Text)
		}
	}
	w.changed = true
	data, _ := json.Marshal(trust) // on an error the entry is left out
	return data
}

// isNote reports whether a member of a [Rules.State] file is one of the agent's own notes, rather than a setting.
func (w *walk) isNote(path []string) bool {
	isSetting := strings.HasPrefix(path[0], "mcp") || path[0] == "env"
	return w.State && !isSetting && !matches(w.Own, path, true) && !matches(w.ByFolder, path, true)
}

// leaf returns a string, a number or a literal if it may stay, and otherwise a placeholder or nil.
// For an argument of a command, before has the words that precede it.
func (w *walk) leaf(path []string, v jsonc.Value, before []string) []byte {
	data := v.Text
	if len(path) == 0 || matches(w.Own, path, true) || isLimit(path) {
		return data
	}
	name, text, isText := path[len(path)-1], v.String(), v.Kind() == '"'
	isVariable := len(path) > 1 && slices.Contains(variableTables, path[len(path)-2])
	switch {
	case w.isNote(path):
		// A word deeper down may be a prompt, and a key with a slash another project.
		isWord := len(path) == 1 && secret.Harmless(name, text) && !strings.ContainsAny(text, " /")
		if isWord || !isText && !strings.Contains(strings.Join(path, ""), "/") {
			return data
		}
		return nil
	case !isText && (!isVariable && (len(text) < minPassword || !secret.NamedInCommand(name)) || text == "true" || text == "false" || text == "null"):
		return data
	case envfile.ValidName(text) && text == strings.ToUpper(text) && !isVariable && slices.ContainsFunc(path, namesVariables):
		return data
	case isVariable && (len(path) == 2 && pattern.Fits(w.Keys, name) || secret.HarmlessVariable(name, text)):
		return data
	case !isVariable && harmlessMember(name, before, text):
		return data
	}
	if name == "allow" || name == "allowed" {
		return nil // a command that the user once approved, perhaps in another project
	}
	setting := strings.Join(path[:min(len(path), 2)], ".")
	if w.Allowed(setting) {
		return data
	}
	w.changed = true
	if w.withhold(setting); isVariable || secret.Named(name) {
		return nil
	}
	if scheme, rest, isURL := strings.Cut(text, "://"); isURL && (scheme == "http" || scheme == "https") && rest != "" {
		return []byte(`"https://withheld.invalid"`)
	}
	return []byte(placeholder)
}

// namesVariables reports whether a member holds the name of the variable that has a key, as envKey does.
func namesVariables(key string) bool {
	return strings.HasPrefix(key, "env") || strings.Contains(key, "_env")
}

// programOf returns the words of an object's command, which its arguments continue.
func programOf(members []jsonc.Value) []string {
	for _, m := range members {
		if m.Name == "command" && m.Kind() == '"' {
			return slices.Clip(strings.Fields(m.String()))
		}
	}
	return nil
}

// harmlessMember judges a string that is no variable. Before is as for [walk.leaf].
func harmlessMember(name string, before []string, text string) bool {
	if secret.Named(name) {
		return secret.HarmlessVariable(name, text)
	}
	if len(before) == 0 {
		return secret.HarmlessText(text)
	}
	previous := before[len(before)-1]
	if previous == "-c" { // a shell's script
		return secret.HarmlessCommand(text)
	}
	if !strings.HasPrefix(previous, "--") || strings.Contains(previous, "=") {
		previous = ""
	}
	return !secret.IsPassword(before, text) && secret.HarmlessText(previous+" "+text)
}

// matches reports whether one of the patterns matches a path of keys. If beneath is set, one that matches its start counts too.
func matches(patterns [][]string, path []string, beneath bool) bool {
	return slices.ContainsFunc(patterns, func(pattern []string) bool {
		if beneath && len(path) > len(pattern) {
			return slices.EqualFunc(pattern, path[:len(pattern)], sameKey)
		}
		return slices.EqualFunc(pattern, path, sameKey)
	})
}

func sameKey(want, key string) bool { return want == "*" || want == key }
