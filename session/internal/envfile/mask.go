package envfile

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/secret"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Placeholder stands for a secret. It has the 32 characters that programs often demand of a key.
const Placeholder = "masked-by-nsbox-0000000000000000"

// Header is the first line of a masked copy.
const Header = "# nsbox has masked the secrets in this read-only copy. The user can show them with: nsbox allow\n"

// scriptName starts the names of direnv's files, which have commands between their assignments.
const scriptName = ".envrc"

// File is an env file as a box may see it.
type File struct {
	Masked string // the copy: no comments, and a placeholder for each value that is not [secret.Harmless]
	Secret bool   // the file may hold a secret, so the box gets the copy
	Ports  []int  // of the loopback, as the file names them

	// Content is the real file. It is nil, and Problem says why, if that could not be read.
	Content []byte
	Problem error
}

// Read masks the file at a path without links. A file that it cannot read counts as
// secret. So does a FIFO, through which some password managers hand over keys.
// It reports false if nothing is there, or a folder such as a virtual environment.
func Read(dir int, path string) (f File, exists bool) {
	var st unix.Stat_t
	if unix.Fstatat(dir, path, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || st.Mode&unix.S_IFMT == unix.S_IFDIR {
		return f, false
	}
	// Merely to open a FIFO would wake the program that waits to write to it.
	file, err := safefs.File{}, safefs.ErrNotRegular
	if st.Mode&unix.S_IFMT == unix.S_IFREG {
		file, err = safefs.ReadFile(dir, path, MaxSize)
	}
	if errors.Is(err, unix.EFBIG) {
		err = errors.New("it is larger than 1 MiB")
	}
	if err != nil {
		return File{Masked: Header, Secret: true, Problem: err}, true
	}
	if _, ok := loginFiles[filepath.Base(path)]; ok {
		return maskLogins(filepath.Base(path), file.Data), true
	}
	return mask(file.Data, strings.HasPrefix(filepath.Base(path), scriptName)), true
}

// mask makes the copy of an env file, and accepts any content. Programs read more dialects than [Parse]
// does, so the copy keeps only the lines that are known to be harmless. In a script, those include
// the commands that are only plain words, such as "use flake".
func mask(content []byte, isScript bool) File {
	f := File{Content: content}
	var masked strings.Builder
	var vars []Var
	masked.WriteString(Header)
	// A box's copy of a masked file, as for a new worktree, has nothing left to mask.
	for text := strings.TrimPrefix(plainText(content), Header); text != ""; {
		line, rest, _ := strings.Cut(text, "\n")
		prefix, name, isAssignment := leftSide(line)
		if !isAssignment || !isName(name, line) {
			comment, isComment := strings.CutPrefix(strings.TrimSpace(line), "#")
			if isScript && !isComment && comment != "" && harmlessComment(withoutVariables(comment, true)) {
				masked.WriteString(comment + "\n")
			} else {
				f.Secret = f.Secret || !isComment && comment != "" || !harmlessComment(comment)
			}
			text = rest
			continue
		}
		value, after, err := rightSide(text[strings.IndexByte(text, '=')+1:])
		if err == nil {
			rest = after
			vars = append(vars, Var{Name: name, Value: value})
		}
		if err == nil && !strings.ContainsAny(value, "#\n") && (secret.Harmless(name, withoutVariables(value, isScript)) || value == placeholderFor(value)) {
			kept, comment, _ := strings.Cut(line, "#")
			masked.WriteString(strings.TrimSpace(kept) + "\n")
			f.Secret = f.Secret || !harmlessComment(comment)
		} else {
			masked.WriteString(prefix + name + "=" + placeholderFor(value) + "\n")
			f.Secret = true
		}
		text = rest
	}
	f.Masked, f.Ports = masked.String(), loopbackPorts(vars)
	return f
}

// plainText removes a byte-order mark, and makes all line ends "\n". Dropping the zero bytes turns
// UTF-16 into ASCII. That garbles other characters, but those never count as harmless anyway.
func plainText(content []byte) string {
	text := strings.ReplaceAll(string(content), "\x00", "")
	for _, mark := range []string{"\ufeff", "\xff\xfe", "\xfe\xff"} {
		text = strings.TrimPrefix(text, mark)
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// isName reports whether the left side of a line is a name. The last line of a key in
// base64 also has an equals sign, at its end.
func isName(name, line string) bool {
	_, right, _ := strings.Cut(line, "=")
	right = strings.Trim(right, blanks+"\"'`")
	isPadding := strings.Trim(right, "=") == "" && (right != "" || name != strings.ToUpper(name) && !secret.Plain(name))
	return !isPadding && ValidName(strings.ReplaceAll(strings.ReplaceAll(name, ".", "_"), "-", "_"))
}

// references matches ${NAME}, and scriptVariables the $NAME of a script, as in $PWD/bin:$PATH.
// In any other file, "$" and some capitals may be a part of a password.
var (
	references      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`) })
	scriptVariables = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$[A-Z]{1,16}\d{0,2}(_[A-Z]{1,16}\d{0,2}){0,7}\b`) })
)

// withoutVariables puts a 0 in the place of each variable that text names, since a name is no secret.
func withoutVariables(text string, isScript bool) string {
	if !strings.Contains(text, "$") {
		return text
	}
	if isScript {
		text = scriptVariables().ReplaceAllString(text, "0")
	}
	return references().ReplaceAllString(text, "0")
}

// OnlyWords reports whether content has nothing but short words and numbers, as a
// template with API_KEY=your-key-here does.
func OnlyWords(content []byte) bool {
	words := strings.FieldsFunc(plainText(content), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return !slices.ContainsFunc(words, func(word string) bool { return !harmlessWord(word) && strings.Trim(word, "xX") != "" })
}

// placeholderFor gives a URL a placeholder with the same scheme, since programs check that as they start.
func placeholderFor(value string) string {
	scheme, rest, isURL := strings.Cut(value, "://")
	if _, ok := secret.ParseURL(scheme + "://host"); !isURL || !ok || strings.Contains(scheme, " ") {
		return Placeholder
	}
	login := ""
	if strings.Contains(rest, "@") {
		login = "masked:masked@"
	}
	return scheme + "://" + login + "masked-by-nsbox.invalid/0"
}

// harmlessComment reports whether a comment is prose, or a harmless setting that is
// turned off. People keep old keys in comments.
func harmlessComment(comment string) bool {
	words := strings.Fields(comment)
	for i, word := range words {
		name, value, assigns := strings.Cut(word, "=")
		next := words[i+1:]
		switch {
		case assigns && value != "" && !strings.Contains(name, "://"):
			if !harmlessWord(name) || !secret.Harmless(name, strings.Trim(value, `"'=`)) {
				return false
			}
		case !harmlessWord(word):
			return false
		case secret.NamesKey(word) && len(next) > 0:
			if assigns || strings.HasSuffix(word, ":") || slices.Contains([]string{"=", "is", "was"}, next[0]) {
				return false
			}
		}
	}
	return true
}

func harmlessWord(word string) bool {
	const maxWord = 16 // letters
	word = strings.TrimFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	isWord := len(word) <= maxWord && !strings.ContainsFunc(word[min(len(word), 1):], func(r rune) bool { return !unicode.IsLower(r) && r != '\'' })
	return isWord || secret.Harmless("", word)
}
