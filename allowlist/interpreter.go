package allowlist

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path"
	"strings"
)

// headSize is how much of a script's first line the kernel reads.
const headSize = 256

// Interpreter is what the kernel starts in order to run a program. It is zero
// for a static binary.
type Interpreter struct {
	Path    string // the program after #!, or the ELF loader
	Command string // what Path runs in turn, if Path is env
	Loader  bool   // whether Path is an ELF loader
}

// ReadInterpreter returns the interpreter of a script or an ELF binary.
func ReadInterpreter(program string) (Interpreter, error) {
	f, err := os.OpenFile(program, os.O_RDONLY|openNonblock, 0)
	if err != nil {
		return Interpreter{}, err
	}
	defer f.Close()
	head := make([]byte, headSize)
	n, err := f.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return Interpreter{}, err
	}
	if loader := parseLoader(f, head[:n]); loader != "" {
		return Interpreter{Path: loader, Loader: true}, nil
	}
	return parseShebang(head[:n]), nil
}

// parseShebang reads a script's #! line. It splits the line as the kernel does, so a
// carriage return stays a part of the interpreter's name.
func parseShebang(head []byte) Interpreter {
	line, ok := bytes.CutPrefix(head, []byte("#!"))
	if !ok {
		return Interpreter{}
	}
	line, _, _ = bytes.Cut(line, []byte("\n"))
	line, _, _ = bytes.Cut(line, []byte{0})
	words := strings.FieldsFunc(string(line), func(r rune) bool { return r == ' ' || r == '\t' })
	if len(words) == 0 {
		return Interpreter{}
	}
	in := Interpreter{Path: words[0]}
	if path.Base(in.Path) == "env" {
		in.Command = envCommand(words[1:])
	}
	return in
}

// envCommand returns the program among env's arguments, after its options and assignments.
func envCommand(words []string) string {
	for i := 0; i < len(words); i++ {
		word := words[i]
		for _, split := range []string{"--split-string=", "-vS", "-iS", "-S"} {
			word = strings.TrimPrefix(word, split)
		}
		switch {
		case word == "-u" || word == "--unset" || word == "-C" || word == "--chdir":
			i++
		case word != "" && word[0] != '-' && !strings.Contains(word, "="):
			return strings.Trim(word, `"'`)
		}
	}
	return ""
}

// parseLoader returns the PT_INTERP of a little-endian ELF file, or "".
func parseLoader(f io.ReaderAt, head []byte) string {
	const ptInterp, class64, littleEndian = 3, 2, 1
	if len(head) < 64 || string(head[:4]) != "\x7fELF" || head[5] != littleEndian {
		return ""
	}
	// The two classes differ in the width of a word, and so in each offset.
	le := binary.LittleEndian
	width, entry := 4, 32
	word := func(b []byte) int64 { return int64(le.Uint32(b)) }
	if head[4] == class64 {
		width, entry = 8, 56
		word = func(b []byte) int64 { return int64(le.Uint64(b)) }
	}
	phoff, phnum := word(head[24+width:]), int(le.Uint16(head[32+3*width:]))
	table := make([]byte, min(phnum*entry, 1<<16))
	n, _ := f.ReadAt(table, phoff)
	for table = table[:n]; len(table) >= entry; table = table[entry:] {
		offset, size := word(table[width:]), word(table[4*width:])
		if le.Uint32(table) == ptInterp && size > 0 && size <= 4096 {
			name := make([]byte, size)
			n, _ := f.ReadAt(name, offset)
			name, _, _ = bytes.Cut(name[:n], []byte{0})
			return string(name)
		}
	}
	return ""
}
