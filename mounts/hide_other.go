//go:build !linux

package mounts

import (
	"errors"
	"os"
)

func openSubfolder(*os.File, string) (*os.File, error) { return nil, errors.ErrUnsupported }
