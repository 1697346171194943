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
	w.Sh("nsbox trust </dev/null").OK().Says("Trusted without asking")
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
