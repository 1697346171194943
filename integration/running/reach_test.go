//go:build linux

package running

import (
	"os"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestNoBoxReachesAControlSocket(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	rig.Check(t, os.Link(rig.Self(t), w.Path("tests")))
	rig.Check(t, os.Link(rig.Binary, w.Path("nsbox")))
	w.Setenv("XDG_STATE_HOME", w.Path("~/one"))
	target := w.Background()
	greet := "./tests greeting " + w.Path("~/one/nsbox/boxes/"+target.ID+".sock")
	const refusal = "only its user can control a box"
	w.Sh(greet).OK().Says(`{"Version":2}`).Omits(refusal)

	for _, net := range []string{"host", "allow", "none"} {
		options := []string{"--net", net, "--rw", w.Home}
		w.Setenv("XDG_STATE_HOME", w.Path("~/one"))
		w.Box(greet+"; ./tests greeting ~/one/nsbox/boxes/$NSBOX_BOX.sock", options...).OK().Omits("Version")
		w.Box("./nsbox allow --rw /opt", options...).Exits(125).Says("only from outside")

		// This box has another state folder, so the first one is in plain sight.
		w.Setenv("XDG_STATE_HOME", w.Path("~/two"))
		w.Box(greet, options...).OK().Says("permission denied")
		options = append(options, "--rw", "~/one/nsbox/boxes/"+target.ID+".sock")
		w.Box(greet, options...).OK().Says(refusal)
		w.Box("XDG_STATE_HOME=~/one ./nsbox stop --box "+target.ID, append(options, "--host-proc")...).Exits(125).Says(refusal)
	}
	target.End().OK().Quiet()
}
