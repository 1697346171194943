package options

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Caps is the sum of --cap-add and --cap-drop, a bit for each capability.
type Caps struct{ add, drop uint64 }

// Given reports whether either option was used.
func (c Caps) Given() bool { return c != Caps{} }

// Apply returns what the options make of a set.
func (c Caps) Apply(set uint64) uint64 { return set&^c.drop | c.add }

// capNames are in the kernel's order.
const capNames = `chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap
	linux_immutable net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner sys_module
	sys_rawio sys_chroot sys_ptrace sys_pacct sys_admin sys_boot sys_nice sys_resource sys_time
	sys_tty_config mknod lease audit_write audit_control setfcap mac_override mac_admin syslog
	wake_alarm block_suspend audit_read perfmon bpf checkpoint_restore`

// change takes ALL, a name in either case, or a number.
func (c *Caps) change(word string, add bool) error {
	var bits uint64
	name, prefixed := strings.CutPrefix(strings.ToLower(word), "cap_")
	if i := slices.Index(strings.Fields(capNames), name); prefixed && i >= 0 {
		bits = 1 << i
	} else if n, err := strconv.ParseUint(word, 0, 6); err == nil {
		bits = 1 << n
	} else if strings.EqualFold(word, "all") {
		bits = ^bits
	} else {
		return errors.New("unknown cap: " + word)
	}
	if add {
		c.add |= bits
	} else {
		c.add, c.drop = c.add&^bits, c.drop|bits
	}
	return nil
}
