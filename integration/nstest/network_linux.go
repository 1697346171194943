// Package nstest makes namespaces for the relay's tests and the black-box tests.
package nstest

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// NewNetwork makes an empty network namespace, and returns a function that runs f in it.
// The sockets and processes that f makes stay there.
func NewNetwork(t testing.TB) func(f func()) {
	t.Helper()
	work := make(chan func())
	go func() {
		runtime.LockOSThread() // the thread ends with the goroutine
		for f := range work {
			f()
		}
	}()
	t.Cleanup(func() { close(work) })
	inside := func(f func()) {
		done := make(chan bool)
		work <- func() { defer close(done); f() }
		<-done
	}
	var err error
	if inside(func() { err = unix.Unshare(unix.CLONE_NEWNET) }); err != nil {
		t.Fatal(err)
	}
	return inside
}
