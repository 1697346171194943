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
