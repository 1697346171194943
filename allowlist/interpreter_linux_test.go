package allowlist

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestParseShebang(t *testing.T) {
	for line, want := range map[string][2]string{
		"#! /bin/sh -e\nfoo":                        {"/bin/sh", ""},
		"#!/bin/sh\r\n":                             {"/bin/sh\r", ""},
		"#!/usr/bin/env\tnode":                      {"/usr/bin/env", "node"},
		"#!/usr/bin/env -S node --no-warnings=x":    {"/usr/bin/env", "node"},
		"#!/usr/bin/env -Sdeno run":                 {"/usr/bin/env", "deno"},
		"#!/usr/bin/env -S -u X -i A=1 'python3' x": {"/usr/bin/env", "python3"},
		"#!\n/bin/sh":                               {},
		"# !/bin/sh":                                {},
	} {
		if got := parseShebang([]byte(line)); got != (Interpreter{Path: want[0], Command: want[1]}) {
			t.Errorf("%q: %+v", line, got)
		}
	}
}

func TestLoaderAgreesWithDebugELF(t *testing.T) {
	files, _ := filepath.Glob("/usr/bin/[c-g]*")
	libc32, _ := filepath.Glob("/usr/lib32/libc.so.*")
	compared := 0
	for _, file := range append(files, libc32...) {
		f, err := elf.Open(file)
		if err != nil {
			continue
		}
		var want []byte
		for _, prog := range f.Progs {
			if prog.Type == elf.PT_INTERP {
				want, _ = io.ReadAll(prog.Open())
			}
		}
		f.Close()
		compared++
		if got, err := ReadInterpreter(file); err != nil || got.Path != strings.TrimRight(string(want), "\x00") {
			t.Errorf("%s: %+v, %v; want %q", file, got, err, want)
		}
	}
	if compared == 0 {
		t.Fatal("no ELF file to compare")
	}
}

func FuzzInterpreter(f *testing.F) {
	binary, err := os.ReadFile("/usr/bin/env")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(binary[:min(len(binary), 1024)])
	f.Add([]byte("#!/usr/bin/env -S -u A node\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		head := data[:min(len(data), headSize)]
		in := parseShebang(head)
		for _, s := range []string{in.Path, in.Command, parseLoader(bytes.NewReader(data), head)} {
			if !bytes.Contains(data, []byte(s)) || strings.Contains(s, "\x00") {
				t.Errorf("%q is not a name in the file", s)
			}
		}
	})
}
