//go:build linux

package cli

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestTrustSaysWhatItDid(t *testing.T) {
	w := rig.New(t)
	w.Write(".nsbox.toml", "env = 'A=b'\n")
	refused(t, w.Nsbox("run", "true"), 125, "is not trusted")
	w.Sh("nsbox trust </dev/null").Exits(125).Says("--yes")
	w.Sh("echo y | nsbox trust").Exits(125).Says("--yes")
	w.Box("true").Exits(125).Says("not trusted")
	w.Sh("nsbox trust --yes </dev/null").OK().Says("Trusted.")
	w.Nsbox("run", "printenv", "A").Prints("b")
	w.Nsbox("trust", "--yes").OK().Says("Trusted. ")
}

func TestValueWithoutQuotes(t *testing.T) {
	w := rig.New(t)
	w.Write(".nsbox.toml", "net = none\n")
	hint := refused(t, w.Nsbox("run", "true"), 125, "line 1: none needs quotes")
	w.Write(".nsbox.toml", "net = "+after(t, hint, "write ")+"\n")
	w.Nsbox("run", "true").OK()
}

func TestTrustAsksOnlyAboutWhatIsNew(t *testing.T) {
	rig.Need(t, "script")
	w := rig.New(t)
	const answerNo = "echo n | script -qec 'nsbox trust' /dev/null"
	w.Write(".nsbox.toml", "env = 'A=b'\n")
	w.Sh(answerNo).Exits(125).Says("Trust this file?")
	w.Nsbox("trust", "--yes").OK()
	w.Sh(answerNo).OK().Says("A=b", "Already trusted").Omits("Trust this file?")
	w.Write(".nsbox.toml", "env = 'A=c'\n")
	w.Sh(answerNo).Exits(125).Says("Trust this file?")
}

func TestTrustNamesEachWideningOnce(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Sh("git init -q").OK()
	w.Write(".nsbox.toml", "env = 'A'\n")
	w.Write("sub/.nsbox.toml", "host-port = 5432\n")
	w.Sh("cd sub; nsbox trust --yes").OK()
	w.Write(".nsbox.toml", "env = 'A'\n[presets.b]\nenv = 'B'\n[presets.c]\nenv = 'C'\n")
	w.Nsbox("trust", "--yes").OK()
	w.Sh("cd sub; nsbox trust --yes 2>&1 | grep -c 'this local service'").Prints("1")
}
