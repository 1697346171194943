//go:build !linux

package allowlist

// Boxes exist only on Linux. Elsewhere every program is missing.

const openNonblock = 0

type folder int

const noFolder folder = -1

func openFolder(string) folder                    { return noFolder }
func (folder) close()                             {}
func (folder) head(string, []byte) ([]byte, bool) { return nil, false }
func (folder) readLink(string) (string, bool)     { return "", false }
