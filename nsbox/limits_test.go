package nsbox

import (
	"math"
	"slices"
	"testing"

	"github.com/nsbox/nsbox/mounts"
)

func TestLimitsOutOfRange(t *testing.T) {
	for _, s := range []Spec{{Memory: -1}, {Memory: 512}, {CPUs: -1}, {CPUs: 0.001}, {CPUs: math.NaN()}, {CPUs: math.Inf(1)}} {
		if _, err := s.resolve(); err == nil {
			t.Errorf("Memory %d and CPUs %v passed", s.Memory, s.CPUs)
		}
	}
}

func TestTmpfsStaysBelowMemory(t *testing.T) {
	const m = 1 << 20
	tmpfs := func(size int64) mounts.Mount { return mounts.Mount{Kind: mounts.KindTmpfs, Writable: true, Size: size} }
	for _, c := range []struct {
		list []mounts.Mount
		want []int64
	}{
		{[]mounts.Mount{tmpfs(0)}, []int64{25 * m}},
		{[]mounts.Mount{tmpfs(0), tmpfs(m), tmpfs(900 * m), {Kind: mounts.KindDev}}, []int64{20 * m, m, 20 * m, 20 * m}},
	} {
		s, err := Spec{Memory: 100 * m, Mounts: c.list}.resolve()
		if err != nil {
			t.Fatal(err)
		}
		if !slices.EqualFunc(s.Mounts, c.want, func(m mounts.Mount, size int64) bool { return m.Size == size }) {
			t.Errorf("got %+v, want the sizes %v", s.Mounts, c.want)
		}
	}
}
