package settings

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts/secret"
)

// maxNesting bounds the brackets of a file, since parsers recurse for each.
const maxNesting = 200

// shellBuiltins only set up the shell. Whatever they read or run, the box has anyway.
const shellBuiltins = `alias unalias source . eval return shopt set setopt unsetopt unset umask autoload compinit
	complete compdef zstyle bind bindkey [ test true false : command type hash which`

// Shell returns the copy of a shell's start file: its aliases, functions, options and
// harmless variables, under the conditions that they had. Other commands are left out.
func Shell(name, text string) Copy {
	language := syntax.LangBash
	if strings.Contains(name, "zsh") || strings.HasPrefix(filepath.Base(name), ".z") {
		language = syntax.LangZsh
	}
	s := shell{printer: syntax.NewPrinter(), text: strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")}
	if tooDeep(s.text) {
		return Copy{Withheld: []string{"anything, since it is nested over 200 deep"}}
	}
	var out strings.Builder
	// Like the shell, this stops at a syntax error. The loop has to run on, or the parser's iterator panics.
	failed := false
	for statement, err := range syntax.NewParser(syntax.Variant(language)).StmtsSeq(strings.NewReader(s.text)) {
		if failed = failed || err != nil; failed {
			s.withhold("what follows an error of syntax")
			s.changed = true
		} else {
			out.WriteString(s.list([]*syntax.Stmt{statement}))
		}
	}
	if s.Text = out.String(); !s.changed && plainComments(s.text, "#") {
		s.Text = s.text
	}
	return s.Copy
}

func tooDeep(text string) bool {
	depth := 0
	for _, c := range []byte(text) {
		if strings.IndexByte("({[", c) >= 0 {
			depth++
		} else if depth > 0 && strings.IndexByte(")}]", c) >= 0 {
			depth--
		}
		if depth > maxNesting {
			return true
		}
	}
	return false
}

type shell struct {
	Copy
	printer *syntax.Printer
	text    string
	changed bool
}

// source returns a node's text without its comments.
func (s *shell) source(node syntax.Node) string {
	var out strings.Builder
	if s.printer.Print(&out, node) != nil {
		return s.text[node.Pos().Offset():node.End().Offset()]
	}
	return strings.TrimSpace(out.String())
}

// list returns the statements that may stay, a line each.
func (s *shell) list(statements []*syntax.Stmt) (text string) {
	for _, statement := range statements {
		if kept := s.statement(statement); kept != "" {
			text += kept + "\n"
		} else {
			s.changed = true
		}
	}
	return text
}

// body is [shell.list] for a place where the shell needs at least one command.
func (s *shell) body(statements []*syntax.Stmt) string { return cmp.Or(s.list(statements), ":\n") }

// statement returns what may stay of one statement, or "".
func (s *shell) statement(statement *syntax.Stmt) string {
	switch c := statement.Cmd.(type) {
	case *syntax.IfClause:
		return s.ifClause(c)
	case *syntax.CaseClause:
		text := "case " + s.source(c.Word) + " in\n"
		for _, item := range c.Items {
			var patterns []string
			for _, pattern := range item.Patterns {
				patterns = append(patterns, s.source(pattern))
			}
			text += s.checked(strings.Join(patterns, "|"), "''") + ")\n" + s.list(item.Stmts) + item.Op.String() + "\n"
		}
		return only(secret.HarmlessCommand(s.source(c.Word)), text+"esac")
	case *syntax.ForClause:
		head := "for " + s.text[c.Loop.Pos().Offset():c.Loop.End().Offset()]
		return only(!c.Select && secret.HarmlessCommand(head), head+"; do\n"+s.body(c.Do)+"done")
	case *syntax.Block:
		return "{\n" + s.body(c.Stmts) + "}"
	case *syntax.BinaryCmd:
		left, right := s.statement(c.X), s.statement(c.Y)
		isList := c.Op == syntax.AndStmt || c.Op == syntax.OrStmt
		return only(isList && left != "" && right != "", left+" "+c.Op.String()+" "+right)
	case *syntax.FuncDecl:
		if text := s.source(statement); c.Name != nil && secret.HarmlessCommand(text) {
			return text
		} else if c.Name != nil {
			s.withhold("the function " + c.Name.Value)
		}
	case *syntax.TestClause, *syntax.ArithmCmd:
		return s.checked(s.source(statement), "")
	case *syntax.DeclClause:
		return s.assignments(c.Variant.Value+" ", c.Args)
	case *syntax.CallExpr:
		return s.call(statement, c)
	}
	return ""
}

// only returns text if ok is set, and otherwise "".
func only(ok bool, text string) string {
	if ok {
		return text
	}
	return ""
}

// checked returns text if that is harmless, and else the substitute.
func (s *shell) checked(text, substitute string) string {
	if secret.HarmlessCommand(text) {
		return text
	}
	s.changed = true
	return substitute
}

func (s *shell) ifClause(c *syntax.IfClause) string {
	text := ""
	for word := "if "; c != nil; c, word = c.Else, "elif " {
		if len(c.Cond) == 0 {
			text += "else\n" + s.body(c.Then)
			continue
		}
		text += word
		for _, condition := range c.Cond {
			text += s.checked(s.source(condition), "false") + "\n"
		}
		text += "then\n" + s.body(c.Then)
	}
	return text + "fi"
}

func (s *shell) call(statement *syntax.Stmt, c *syntax.CallExpr) string {
	if len(c.Args) == 0 {
		return s.assignments("", c.Assigns)
	}
	switch program := strings.TrimPrefix(c.Args[0].Lit(), `\`); {
	case program == "alias" && len(c.Args) > 1:
		// The name is judged apart from the value. Otherwise an alias called "pw" would look like a password.
		name, _, _ := strings.Cut(s.source(c.Args[len(c.Args)-1]), "=")
		text := s.source(statement)
		if secret.HarmlessCommand(strings.Replace(text, name+"=", "", 1)) && secret.OrdinaryWord(name) {
			return text
		}
		s.withhold("the alias " + name)
	case (program == "." || program == "source") && len(c.Args) == 2 && !strings.Contains(s.source(c.Args[1]), "("):
		// The box may lack the file, which would be an error in each new shell.
		s.Loads = append(s.Loads, strings.ReplaceAll(strings.Trim(s.source(c.Args[1]), "'"), `"`, ""))
		s.changed = true
		return s.checked("if [ -r "+s.source(c.Args[1])+" ]; then "+s.source(statement)+"; fi", "")
	case slices.Contains(strings.Fields(shellBuiltins), program):
		return s.checked(s.source(statement), "")
	}
	return ""
}

// assignments keeps those of one statement that are harmless.
func (s *shell) assignments(keyword string, all []*syntax.Assign) string {
	var kept []string
	for _, a := range all {
		text := s.text[a.Pos().Offset():a.End().Offset()]
		_, value, _ := strings.Cut(text, "=")
		switch {
		case a.Naked && secret.HarmlessCommand(text):
			kept = append(kept, text)
		case a.Name == nil || allowlist.IsProxyVariable(a.Name.Value): // nsbox sets the box's proxy
		case harmlessAssignment(a.Name.Value, value):
			kept = append(kept, text)
		case !strings.HasPrefix(a.Name.Value, "PS"): // nobody misses a prompt
			s.withhold("$" + a.Name.Value)
		}
	}
	s.changed = s.changed || len(kept) < len(all)
	onlyFlags := len(kept) == 0 || strings.HasPrefix(kept[len(kept)-1], "-") // such an export would print all variables
	return only(!onlyFlags, keyword+strings.Join(kept, " "))
}

// harmlessAssignment passes a value that is computed, a path, or one short word. Any other
// has to be a setting of the shell's, or one that a box would get from the caller too.
func harmlessAssignment(name, value string) bool {
	const maxWord = 8
	value = strings.ReplaceAll(strings.ReplaceAll(value, `"`, ""), "'", "")
	isComputed := strings.HasPrefix(value, "$(") && strings.HasSuffix(value, ")") && !strings.Contains(value, "echo") && !strings.Contains(value, "printf")
	if isComputed || strings.HasSuffix(name, "PATH") {
		return !secret.Named(name) && secret.HarmlessCommand(value)
	}
	literal := secret.WithoutReferences(value)
	isKnown := strings.HasPrefix(name, "HIST") || allowlist.Env([]string{name + "=" + value}) != nil
	return secret.HarmlessVariable(name, value) && (isKnown || secret.IsPath(literal) || len(literal) <= maxWord)
}
