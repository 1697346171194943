// Command embedder runs boxes from a module of its own.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
)

func main() {
	ctx, dir := context.Background(), os.Args[1]

	spec := nsbox.Spec{
		Mounts: append(mounts.System(), mounts.Bind(dir, dir)), // System: read-only /usr and /etc picks, /proc, /dev, /tmp
		Dir:    dir,
		Env:    []string{"PATH=/usr/bin:/bin"}, // the whole environment: nothing is inherited
	}
	out, err := nsbox.Command(ctx, spec, "sh", "-c", "ls").Output() // one command in a box of its own
	check(err)

	box, err := nsbox.Start(ctx, spec) // a box that stays up
	check(err)
	defer box.Close()
	err = box.Command(ctx, "make", "test").Run() // any number, also concurrently
	check(err)

	fmt.Printf("%s", out)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
