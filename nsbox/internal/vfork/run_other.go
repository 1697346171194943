//go:build !linux || !(amd64 || arm64)

package vfork

func run(j *Job) { j.Errno = 38 } // ENOSYS

func code() uintptr { return 0 }

func getNofile(*[2]uint64) {}
