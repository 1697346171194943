//go:build !linux

package allowlist

// Boxes exist only on Linux. Elsewhere every program is missing.

const openNonblock = 0

type folder struct{}

func openFolder(string) folder                    { return folder{} }
func (folder) close()                             {}
func (folder) head(string, []byte) ([]byte, bool) { return nil, false }
func readLink(string) (string, bool)              { return "", false }
