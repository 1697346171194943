// Package nsbox runs commands in a box: new Linux namespaces that show only what
// a [Spec] lists. It needs no root, daemon or helper program.
//
// [Command] runs one command in a box of its own. [Start] makes a box that stays
// up for any number of commands.
//
// A box has the caller's user and group IDs and no capabilities. It ends when the
// calling process does, however that happens.
//
// # Re-execution
//
// A box's PID 1 is the calling executable, started again. Importing this package
// is all the set-up, also under go test and with cgo. That process never reaches
// main, but the init functions of other packages may run in it, with an empty
// environment, so they should have no side effects. A c-shared or c-archive build
// and a plugin cannot work, because the executable is not theirs.
//
// The package needs Linux 5.10 or later on amd64 or arm64. Elsewhere it compiles,
// and starting a box fails with [errors.ErrUnsupported].
package nsbox
