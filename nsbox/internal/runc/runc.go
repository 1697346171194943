//go:build linux

// Package runc is the only importer of runc's libcontainer, whose API is not stable.
package runc

import (
	"github.com/opencontainers/runc/libcontainer/capabilities"
	"github.com/opencontainers/runc/libcontainer/configs"
)

// CloneFlags returns the flags that give a child the namespaces of a box.
func CloneFlags(ownNetwork bool) uintptr {
	namespaces := configs.Namespaces{
		{Type: configs.NEWUSER},
		{Type: configs.NEWPID},
		{Type: configs.NEWIPC},
		{Type: configs.NEWUTS},
		{Type: configs.NEWCGROUP},
		{Type: configs.NEWNS},
	}
	if ownNetwork {
		namespaces.Add(configs.NEWNET, "")
	}
	return namespaces.CloneFlags()
}

// PrepareDrop returns a function that empties all five capability sets of the
// calling thread. PrepareDrop reads the host's /proc; the function does not.
func PrepareDrop() (drop func() error, err error) {
	// A nil configuration would drop nothing.
	caps, err := capabilities.New(&configs.Capabilities{})
	if err != nil {
		return nil, err
	}
	return caps.ApplyCaps, nil
}
