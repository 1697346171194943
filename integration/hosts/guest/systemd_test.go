//go:build linux && hosts

package guest

import "testing"

func TestBoxStartsUnderSystemd(t *testing.T) {
	const script = "cat /proc/self/cgroup; nsbox run echo ran"
	dev := newDev(t)
	fromSSH(dev, script+"; nsbox doctor").OK().Says("/session-", "ran\n")
	fromManager(dev, script).OK().Says("/user@1000.service/", "ran\n")
	newRoot(t).Sh(script).OK().Says("/system.slice/", "ran\n")
}
