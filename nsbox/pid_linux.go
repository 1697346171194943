package nsbox

// PID returns the host's process ID of the box's init, from which all of its processes descend.
// Once the box has ended, that may be another process's.
func (b *Box) PID() int { return b.init.pid }
