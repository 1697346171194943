package cli

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestWhyTakesAMissingFileForAFile(t *testing.T) {
	w := rig.New(t)
	w.Nsbox("why", "README.md").OK().Says("path " + w.Path("README.md"))
	w.Box("nsbox why README.md").OK().Says("path " + w.Path("README.md"))
	w.Nsbox("why", "docs.rs").OK().Says("host docs.rs")
}

func TestWhySaysThatACopyLacksItsCredentials(t *testing.T) {
	w := rig.New(t)
	npmrc := w.Write("~/.npmrc", "ignore-scripts=true\n")
	w.Nsbox("why", npmrc).OK().Says("writable copy").Omits("credentials")
	w.Write("~/.npmrc", "//registry.test/:_authToken=abc\n")
	w.Nsbox("why", npmrc).OK().Says("without its credentials")
}

func TestWhyNamesTheGuardAndSSH(t *testing.T) {
	rig.Need(t, "git")
	w := rig.New(t)
	w.Sh("git init -q").OK()
	w.Nsbox("why", ".git/config").OK().Says("git guard")
	w.Nsbox("why", "--git", "rw", ".git/config").OK().Omits("git guard")
	key := w.Write("~/.ssh/id_ed25519", "key")
	w.Nsbox("why", key).OK().Says("--ssh HOST")
	w.Nsbox("why", "--ro", key, key).OK().Omits("--ssh HOST")
}
