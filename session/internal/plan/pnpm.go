package plan

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// planPnpmStore gives the box a store of its own at the path of the host's. Pnpm
// refuses a node_modules that was made with a store at another path.
func planPnpmStore(in *Inputs, s *site, tools *toolchain.Tools, tmpSize int64, env *Environment, r *reporter) (a additions) {
	if !s.work.has("pnpm-lock.yaml pnpm-workspace.yaml") {
		return a
	}
	own := cmp.Or(in.Host.Getenv("PNPM_HOME"), cmp.Or(in.Host.Getenv("XDG_DATA_HOME"), in.Home+"/.local/share")+"/pnpm") + "/store"
	store, version := own, ""
	if recorded := recordedStore(in.Project.Path); recorded != "" {
		store, version = filepath.Dir(recorded), filepath.Base(recorded)
	}
	real := in.Real(store)
	switch inBoxHome := hostpath.Within(s.home.path, store) || hostpath.Within(s.home.target, store); {
	case in.boxWrites(real):
	case tools.Shows(real) && store == own && isDir(real):
		// The store lies among pnpm's programs, which are read-only. Some of them link into it.
		a.mount("pnpm's store", mounts.Mount{Kind: mounts.KindTmpfs, Target: real, Writable: true, Size: tmpSize})
		links, _ := filepath.Glob(hostpath.QuoteGlob(real) + "/v*/links") // the pattern is well-formed
		for _, dir := range links {
			a.mount("pnpm's store", mounts.Mount{Source: dir, Target: dir, NoFollow: true})
		}
	case tools.Shows(real) || !inBoxHome:
		if version != "" && isDir(filepath.Join(store, version, "files")) {
			r.differ(false, hint.Errorf("node_modules was made with pnpm's store in %q, which the box cannot write", store).
				Hint("to add packages, run pnpm install in the box first"))
		}
		return a
	}
	name := "pnpm_config_store_dir"
	if version == "v3" || version == "v10" { // before pnpm 11
		name = "npm_config_store_dir"
	}
	if !env.has(name) {
		a.set(byNsbox, name, store)
	}
	return a
}

// recordedStore returns the store that node_modules names. A box can have written
// that, so it must choose no mount.
func recordedStore(project string) string {
	_, rest, _ := strings.Cut(readText(project+"/node_modules/.modules.yaml", 16<<20), "storeDir")
	line, _, _ := strings.Cut(rest, "\n")
	store := strings.Trim(line, "\":,' \r")
	if !filepath.IsAbs(store) || len(store) > 4096 || strings.Contains(store, "\x00") {
		return ""
	}
	return filepath.Clean(store)
}
