//go:build !linux || !(amd64 || arm64)

package vfork

const enosys = 38

func run(j *Job) { j.Errno = enosys }

func code() uintptr { return 0 }

func lend(l *Loan) { l.Errno = enosys }

func handBack(*Loan) {}

func getNofile(*[2]uint64) {}
