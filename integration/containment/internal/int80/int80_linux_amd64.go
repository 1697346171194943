// Package int80 enters the kernel as an i386 program does.
package int80

// Call makes a system call, and returns its result or the negated errno.
func Call(number, a, b, c uint32) int32
