//go:build linux && programs

package daily

import "testing"

// The Makefile lists the packages of these.
var heavyPrograms = []program{
	{"autoconf", `printf 'AC_INIT(a,1)\nAC_PROG_CC\nAC_OUTPUT\n' >configure.ac; autoconf; ./configure`, "works... yes"},
	{"cargo", `PATH=/usr/bin; cargo new -q --vcs none a; cd a; cargo run -q --offline`, "Hello, world!"},
	{"chromium", `echo '<script>document.write(6*7)</script>' >a.html
		chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --dump-dom file://$PWD/a.html`, "42"},
	{"cmake", `echo 'int main(){}' >a.c; printf 'cmake_minimum_required(VERSION 3.10)\nproject(a C)\nadd_executable(a a.c)\n' >CMakeLists.txt; cmake -B b; cmake --build b`, "Built target a"},
	{"convert", `convert -size 60x20 xc:white -font DejaVu-Sans -annotate +2+12 hi a.png; identify a.png; identify -list policy | grep /etc/`, "policy.xml"},
	{"dot", `echo 'digraph{a->b}' | dot -Tpng | file -`, "PNG"},
	{"fc-match", `fc-match sans`, "DejaVu"},
	{"firefox-esr", `echo hi >a.html; firefox-esr --headless --screenshot $PWD/a.png file://$PWD/a.html; file a.png`, "PNG"},
	{"gnuplot", `gnuplot -e 'set term pngcairo; plot sin(x)' | file -`, "PNG"},
	{"groff", `echo hello | groff -man -Tpdf | file -`, "PDF"},
	{"gs", `echo '/Times-Roman findfont 12 scalefont setfont 9 9 moveto (hi) show showpage' >a.ps; ps2pdf a.ps; pdftotext a.pdf -`, "hi"},
	{"guile", `guile -c '(display (* 6 7))'`, "42"},
	{"hg", `hg init; touch a; hg commit -qAm first -u me; hg log -T '{desc}'`, "first"},
	{"java", `echo 'class A { public static void main(String[] a) throws Exception { System.out.println(javax.net.ssl.SSLContext.getDefault().getProtocol()); } }' >A.java; java A.java`, "Default"},
	{"mariadb", `PATH=$PATH:/usr/sbin; d=--datadir=$PWD/db; mariadb-install-db --no-defaults $d >&2; mariadbd --no-defaults $d --skip-networking --skip-grant-tables --socket=$PWD/s >&2 &
		until mariadb -S s -Ne 'select 6*7'; do kill -0 $!; sleep .1; done; kill $!; wait`, "42"},
	{"mvn", `echo '<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version></project>' >pom.xml; mvn -B -o validate`, "BUILD SUCCESS"},
	{"pandoc", `echo '*hi*' | pandoc -o a.docx; pandoc a.docx`, "<em>hi</em>"},
	{"pdflatex", `echo '\documentclass{article}\begin{document}typeset\end{document}' >a.tex; pdflatex -halt-on-error a >&2; pdftotext a.pdf -`, "typeset"},
	{"psql", `bin=$(echo /usr/lib/postgresql/*/bin); $bin/initdb -A trust -N db >&2; $bin/pg_ctl -s -D db -l log -o "-k $PWD -h ''" start
		psql -h $PWD -Atc 'select 6*7' postgres; $bin/pg_ctl -s -D db stop`, "42"},
	{"python3", `/usr/bin/python3 -c 'import matplotlib.pyplot as p; p.plot([1, 2]); p.savefig("a.png")'; file a.png`, "PNG"},
	{"redis-cli", `redis-server --port 0 --unixsocket s >&2 & until redis-cli -s s incrby n 42; do kill -0 $!; sleep .1; done; redis-cli -s s shutdown nosave`, "42"},
	{"Rscript", `Rscript -e 'pdf("a.pdf"); plot(1:3); invisible(dev.off()); cat(mean(41:43))'`, "42"},
	{"shellcheck", `printf '#!/bin/sh\necho $1\n' >a.sh; shellcheck a.sh || true`, "SC2086"},
	{"svn", `svnadmin create r; svn -q mkdir -m first file://$PWD/r/trunk; svn ls file://$PWD/r`, "trunk/"},
}

func TestHeavyPrograms(t *testing.T) { doJobs(t, heavyPrograms) }
