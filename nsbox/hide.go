package nsbox

import (
	"fmt"
	"path"
	"strings"

	"github.com/nsbox/nsbox/mounts"
)

// hidden returns the mounts that Hide asks for.
func (s *Spec) hidden() ([]mounts.Mount, error) {
	if len(s.Hide) == 0 {
		return nil, nil
	}
	index, host := mounts.Locate(s.Mounts, s.Dir)
	if host == "" {
		return nil, fmt.Errorf("cannot hide paths beneath %q, which is in no bind", s.Dir)
	}
	found, err := mounts.Hide(host, s.Dir, s.Hide)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	// Pin each folder from the bind down to Dir. Otherwise the box could rename one,
	// and the next box would not find the matches.
	var pins []mounts.Mount
	bind := s.Mounts[index]
	target := bind.Target
	for name := range strings.SplitSeq(strings.TrimPrefix(host, path.Clean(bind.Source)), "/") {
		if name != "" {
			target = path.Join(target, name)
			pins = append(pins, mounts.Mount{Kind: mounts.KindPinned, Target: target})
		}
	}
	return append(pins, found...), nil
}
