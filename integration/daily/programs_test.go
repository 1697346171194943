//go:build linux

package daily

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// A program of Debian's does a small job, whose output has the text in prints.
type program struct{ name, job, prints string }

// The packages of these are in .ci/run.
var quickPrograms = []program{
	{"bc", `echo 'scale=3; 4*a(1)' | bc -l`, "3.14"},
	{"bison", `printf '%%%%\ns: ;\n' >a.y; bison a.y; grep -c yyparse a.tab.c >/dev/null; echo made`, "made"},
	{"curl", `echo fetched >a; curl -s file://$PWD/a`, "fetched"},
	{"file", `file -b /usr/bin/true`, "ELF"},
	{"fish", `fish -c 'math 6 x 7'`, "42"},
	{"flex", `printf '%%option main\n%%%%\nx puts("found");\n' >a.l; flex a.l; gcc lex.yy.c; echo x | ./a.out`, "found"},
	{"gawk", `echo 6 7 | gawk '{print $1*$2}'`, "42"},
	{"gdb", `echo 'int x = 42; int main(){}' >a.c; gcc -g a.c; gdb -q -batch -ex 'b main' -ex run -ex 'p x' a.out`, "$1 = 42"},
	{"jq", `echo '{"a":[42]}' | jq .a[0]`, "42"},
	{"lua5.4", `lua5.4 -e 'print(6*7)'`, "42"},
	{"m4", `echo 'eval(6*7)' | m4`, "42"},
	{"man", `printf '.TH A 1\n.SH NAME\na \\- page\n' >a.1; man -l a.1; manpath`, "/usr/share/man"},
	{"ninja", `printf 'rule r\n  command = echo built >$out\nbuild a: r\n' >build.ninja; ninja >&2; cat a`, "built"},
	{"perl", `perl -MPOSIX -e 'print floor(42.5)'`, "42"},
	{"php", `php -r 'echo ctype_digit("42") ? "digits" : "";'`, "digits"}, // the extension is loaded from /etc
	{"pkgconf", `printf 'Name: a\nDescription: a\nVersion: 4.2\n' >a.pc; PKG_CONFIG_PATH=. pkgconf --modversion a`, "4.2"},
	{"ruby", `ruby -rjson -ropenssl -e 'puts JSON.generate([6*7])'`, "[42]"},
	{"sqlite3", `sqlite3 a.db 'create table t(x); insert into t values(42); select x from t'`, "42"},
	{"strace", `strace -e trace=exit_group true 2>&1`, "exit_group(0)"},
	{"tclsh", `echo 'puts [clock format 0 -gmt 1 -format %Y]' | tclsh`, "1970"},
	{"tmux", `tmux new -d -s job cat; tmux ls; tmux kill-server`, "job: 1 windows"},
	{"xmllint", `echo '<a><b>42</b></a>' | xmllint --xpath 'string(//b)' -`, "42"},
	{"zsh", `zsh -c 'autoload -U compinit; compinit -D; print $((6*7))'`, "42"},
}

func TestQuickPrograms(t *testing.T) { doJobs(t, quickPrograms) }

// doJobs runs each job outside, to show that it is sound, and in a default box.
func doJobs(t *testing.T, programs []program) {
	t.Parallel()
	for _, p := range programs {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			rig.Need(t, p.name)
			outside := rig.New(t).Sh(p.job).OK()
			inside := rig.New(t).Box(p.job).OK()
			if !strings.Contains(outside.Stdout, p.prints) || !strings.Contains(inside.Stdout, p.prints) {
				t.Fatalf("want %q\noutside: %v\ninside: %v", p.prints, outside, inside)
			}
			if outside.Stderr == "" {
				inside.Quiet()
			}
		})
	}
}
