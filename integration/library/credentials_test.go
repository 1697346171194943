//go:build linux

package library

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/nsbox"
)

func TestSystemWithholdsCredentials(t *testing.T) {
	for name, value := range map[string]string{"clean": "color = s3cr3t", "token": "token = s3cr3t"} {
		t.Run(name, func(t *testing.T) {
			prepare := func(tb testing.TB) *rig.World {
				w := rig.New(tb)
				rig.CopyEtc(tb)
				for _, file := range []string{"npmrc", "pip.conf", "gitconfig", "maven/settings.xml", "R/Renviron.site"} {
					write(t, "/etc/"+file, "[a]\n"+value+"\n")
				}
				return w
			}
			as(t, prepare, func(t *testing.T, spec nsbox.Spec) {
				const count = "cd /etc; cat npmrc pip.conf gitconfig maven/settings.xml R/Renviron.site 2>/dev/null | grep -c s3cr3t || true"
				prints(t, sh(t, spec, count), map[string]string{"clean": "5", "token": "0"}[name])
				// Git stops at a system config that it cannot read.
				prints(t, sh(t, spec, "git -c b.c=works config b.c"), "works")
			})
		})
	}
}
