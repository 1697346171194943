package explain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// A trace does not report the folders of which a box has its own, or the caches in the home. Nor does it report
// locale.alias, which every program tries to open and none needs.
var (
	boxesOwn = []string{"/proc", "/dev", "/sys", "/etc/locale.alias"}
	caches   = []string{".cache", ".npm", "go/pkg", ".local/state", ".config/go/telemetry"}
)

// OnlyOnHost returns an answer for each of the paths that the host has and the box lacks. The answer for a folder also
// covers the paths in it. The box has chosen the paths, so it must never see the answers: it could probe the host with them.
func OnlyOnHost(planned *plan.Plan, paths []string) (answers []Answer) {
	p, skipped := box{planned}, slices.Clone(boxesOwn)
	for _, name := range caches {
		skipped = append(skipped, filepath.Join(p.Home, name))
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		if !filepath.IsAbs(path) {
			continue
		}
		place := p.Tree.Lookup(path)
		onHost := place.Path
		if rest, inHome := strings.CutPrefix(onHost, p.Layout.Home.Target+"/"); inHome && !hostpath.Within(p.Home, onHost) {
			onHost = filepath.Join(p.Home, rest)
		}
		if hostpath.WithinAny(skipped, onHost) || !p.lacks(place, onHost) {
			continue
		}
		a := p.whyPath(place.Path)
		if onHost != place.Path || p.isCopy(place.Path) {
			a.Verdict, a.Change = "not as on the host", "--ro "+hostpath.Quote(onHost+":"+place.Path)
		}
		if p.HoldsCredentials(onHost) {
			a.Rule += "; it holds credentials, which all in the box could then read"
		}
		answers, skipped = append(answers, a), append(skipped, onHost)
	}
	return answers
}

func (p box) isCopy(target string) bool {
	return slices.ContainsFunc(p.HomePlan.Copies, func(c home.Copy) bool { return c.Target == target })
}

// lacks reports whether the host has something at a path that the box has not, or not in full.
func (p box) lacks(place layout.Place, onHost string) bool {
	e := place.Entry
	if e != nil && (e.Kind == mounts.KindFile && e.Origin.Kind != layout.Secrets || e.Kind == mounts.KindBind && !p.Layout.IsHome(e.Mount)) {
		return false
	}
	info, err := os.Stat(onHost)
	if err != nil || hostpath.Within(p.State, p.Real(onHost)) {
		return false
	}
	if at := slices.IndexFunc(p.HomePlan.Copies, func(c home.Copy) bool { return c.Target == place.Path }); at >= 0 {
		return p.HomePlan.Copies[at].Withheld
	}
	// Programs examine each parent of a path that they open. Showing such a folder would give the box far too much.
	onTheWay := slices.ContainsFunc(p.Tree, func(e layout.Entry) bool { return hostpath.Within(place.Path, e.Target) && e.Kind != mounts.KindHidden })
	return !info.IsDir() || !onTheWay && place.Info == nil && !p.IsBroad(onHost)
}
