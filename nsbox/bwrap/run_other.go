//go:build !linux

package bwrap

import (
	"errors"

	"github.com/nsbox/nsbox/nsbox/bwrap/internal/options"
)

func run(*options.Plan, []string) (int, error) {
	return 0, failed(refusal("they need Linux"), "Can't make namespaces")
}

func consume(int) ([]byte, error) { return nil, errors.ErrUnsupported }
