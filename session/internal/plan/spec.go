package plan

import (
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/toolchain"
	"github.com/nsbox/nsbox/session/internal/words"
)

// planSpec returns the engine's spec with the box's limits, and as yet without files and variables.
func planSpec(in *Inputs, tools *toolchain.Tools, network nsbox.Network, mayNest bool, r *reporter) (spec nsbox.Spec, err error) {
	layers := in.Layers
	spec = nsbox.Spec{Hostname: in.Profile.Hostname, Network: network, NoNesting: !mayNest, NoHostSockets: true}
	spec.Timeout = choose(r, layers, config.Timeout, 0)
	spec.Pids = int(choose(r, layers, config.Pids, 0))
	spec.Memory = choose(r, layers, config.Memory, 0)
	spec.CPUs = choose(r, layers, config.CPUs, 0)

	// Files in /tmp count as memory, so the engine gives them at most a quarter of it.
	size := config.TmpSize.Last(layers)
	if most := spec.Memory / 4; most > 0 && (size.Value == 0 || size.Value > most) {
		if size.Value > most {
			r.note(hint.Errorf("/tmp gets only %s, a quarter of the box's memory", words.Size(most)).
				Hint("for all of --tmp-size: --memory %s", words.Size(4*min(size.Value, 1<<60))))
		}
		size.Value, size.Origin = most, "a quarter of memory"
	}
	spec.TmpSize = size.Value
	r.rule(config.TmpSize.Name, size.Value, size.Origin)

	if spec.StrictExec = choose(r, layers, config.StrictExec, false); spec.StrictExec {
		spec.Executable = tools.Executables()
	}
	switch {
	case spec.Pids > 0 && !nsbox.Supported().Pids:
		err = hint.Errorf("the number of processes cannot be limited for root, nor before Linux 5.14").
			Hint("run nsbox as an ordinary user, or lift the limit with --pids 0")
	case spec.StrictExec && !nsbox.Supported().StrictExec:
		err = hint.Errorf("this kernel cannot restrict execution: that needs Linux 5.19 with Landlock on").Hint("do without, by --strict-exec=false")
	}
	return spec, err
}
