//go:build linux && (amd64 || arm64)

package loan

// lend returns in the child, or in the caller if clone fails.
func lend(l *loan)

// handBack ends the child, and returns in the thread that called lend.
func handBack(l *loan)
