package plan

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// addPnpmStore gives the box a store of its own at the path of the host's. Pnpm
// refuses a node_modules that was made with a store at another path.
func (p *planner) addPnpmStore() {
	if !p.projectHas("pnpm-lock.yaml pnpm-workspace.yaml") {
		return
	}
	own := cmp.Or(p.Host.Getenv("PNPM_HOME"), cmp.Or(p.Host.Getenv("XDG_DATA_HOME"), p.Home+"/.local/share")+"/pnpm") + "/store"
	store, version := own, ""
	if recorded := p.recordedStore(); recorded != "" {
		store, version = filepath.Dir(recorded), filepath.Base(recorded)
	}
	real := p.Real(store)
	switch inBoxHome := hostpath.Within(p.BoxHome, store) || hostpath.Within(p.Layout.Home.Target, store); {
	case p.resolver.Writable(real) != "":
	case p.tools.Shows(real) && store == own && isDir(real):
		// The store lies among pnpm's programs, which are read-only. Some of them link into it.
		origin := layout.By("pnpm's store")
		p.Layout.Add(origin, mounts.Mount{Kind: mounts.KindTmpfs, Target: real, Writable: true, Size: p.Spec.TmpSize})
		links, _ := filepath.Glob(hostpath.QuoteGlob(real) + "/v*/links") // the pattern is well-formed
		for _, dir := range links {
			p.Layout.Add(origin, mounts.Mount{Source: dir, Target: dir, NoFollow: true})
		}
	case p.tools.Shows(real) || !inBoxHome:
		if version != "" && isDir(filepath.Join(store, version, "files")) {
			p.differ(false, hint.Errorf("node_modules was made with pnpm's store in %q, which the box cannot write", store).
				Hint("to add packages, run pnpm install in the box first"))
		}
		return
	}
	name := "pnpm_config_store_dir"
	if version == "v3" || version == "v10" { // before pnpm 11
		name = "npm_config_store_dir"
	}
	if p.Env.Find(name) == nil {
		p.Env.set(Variable{Name: name, Value: store, Origin: byNsbox, Plain: true})
	}
}

// recordedStore returns the store that node_modules names. A box can have written
// that, so it must choose no mount.
func (p *planner) recordedStore() string {
	record, _ := safefs.ReadFile(safefs.Cwd, p.Project.Path+"/node_modules/.modules.yaml", 16<<20) // there may be none yet
	_, rest, _ := strings.Cut(string(record.Data), "storeDir")
	line, _, _ := strings.Cut(rest, "\n")
	path := strings.Trim(line, "\":,' \r")
	if !filepath.IsAbs(path) || len(path) > 4096 || strings.Contains(path, "\x00") {
		return ""
	}
	return filepath.Clean(path)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
