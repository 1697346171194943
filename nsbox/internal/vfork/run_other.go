//go:build !linux || !(amd64 || arm64)

package vfork

const enosys = 38

func run(j *Job) { j.Errno = enosys }

func getNofile(*[2]uint64) {}
