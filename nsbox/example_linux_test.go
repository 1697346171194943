package nsbox_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"time"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
)

func ExampleCommand() {
	dir, err := os.MkdirTemp("", "project")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	spec := nsbox.Spec{
		Mounts: append(mounts.System(), mounts.Bind(dir, "/work")),
		Dir:    "/work",
		Env:    []string{"PATH=/usr/bin:/bin"},
	}
	script := "touch notes; ls; test -e /home || echo no home"
	out, err := nsbox.Command(context.Background(), spec, "sh", "-c", script).Output()
	fmt.Printf("%s%v\n", out, err)
	// Output:
	// notes
	// no home
	// <nil>
}

// The commands of one box share its files, processes and network.
func ExampleStart() {
	ctx := context.Background()
	box, err := nsbox.Start(ctx, nsbox.Spec{Mounts: mounts.System(), Dir: "/tmp"})
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()

	fmt.Println(box.Command(ctx, "touch", "first").Run())
	out, err := box.Command(ctx, "ls").Output()
	fmt.Printf("%s%v\n", out, err)
	// Output:
	// <nil>
	// first
	// <nil>
}

func ExampleExitError() {
	spec := nsbox.Spec{Mounts: mounts.System()}
	_, err := nsbox.Command(context.Background(), spec, "sh", "-c", "echo no luck >&2; exit 3").Output()
	if exit, ok := errors.AsType[*nsbox.ExitError](err); ok {
		fmt.Printf("%d: %s", exit.ExitCode(), exit.Stderr)
	}
	// Output: 3: no luck
}

func ExampleError() {
	spec := nsbox.Spec{Mounts: append(mounts.System(), mounts.ReadOnly("/no/such/data", "/data"))}
	_, err := nsbox.Start(context.Background(), spec)
	fmt.Println(err)
	fmt.Println(errors.Is(err, fs.ErrNotExist))
	// Output:
	// cannot open source /no/such/data: no such file or directory
	// true
}

func ExampleSpec_timeout() {
	spec := nsbox.Spec{Mounts: mounts.System(), Timeout: 100 * time.Millisecond}
	err := nsbox.Command(context.Background(), spec, "sleep", "1000").Run()
	fmt.Println(errors.Is(err, nsbox.ErrTimeout))
	// Output: true
}
