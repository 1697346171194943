//go:build linux && (amd64 || arm64)

package vfork

// run lets j escape to the heap, where it cannot move under the child.
func run(j *Job)

func code() uintptr

func getNofile(limit *[2]uint64)
