package plan

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

const (
	goDownloads = "/cache/download" // in a module cache; it has the layout of a proxy
	goProxy     = "https://proxy.golang.org"

	maxPrivateModules = 500
)

// planGoModules asks for the host's downloads where the box may be unable to fetch them. They
// are not shown unasked, since they hold the source of the user's private modules. Once they
// are, Go reads them as a proxy, and keeps a cache of its own that it can write.
func planGoModules(in *Inputs, s *site, n nsbox.Network, l *layout.View, env *Environment, r *reporter) (a additions) {
	if !s.work.has("go.mod go.work") || in.Call.NoProject {
		return a
	}
	setting := func(name string) string { return goSetting(name, env, s.home.Copies) }
	shared := s.home.target + "/go/pkg/mod" + goDownloads
	online := n.Mode == nsbox.NetHost || n.Mode == nsbox.NetPublic || slices.Contains(n.Allow, "@go")
	private := privateModules(s.work.files+"/go.sum", cmp.Or(setting("GONOPROXY"), setting("GOPRIVATE")))
	if _, shown := l.Reach(shared); !shown {
		gopath, _, _ := strings.Cut(cmp.Or(in.Host.Getenv("GOPATH"), in.Home+"/go"), ":")
		cache := cmp.Or(in.Host.Getenv("GOMODCACHE"), gopath+"/pkg/mod") + goDownloads
		if (!online || private != nil) && s.work.has("go.sum") && !s.work.has("vendor/modules.txt") && isDir(in.Real(cache)) {
			r.ask(requests.ForOption(config.RO.Name, showAt(in.Real(cache), shared).Value,
				"the box may be unable to fetch the Go modules that you have downloaded; it could then read all of them, private ones too"))
		}
		return a
	}
	bind := l.Beneath(shared)
	if bind.Writable || env.has("GOMODCACHE") {
		return a
	}
	own, proxy := s.home.target+toolchain.BoxPrefix+"/gomod", setting("GOPROXY")
	if proxy == "" && online { // the host's lists of versions are stale, so the real proxy comes first
		proxy = goProxy + "|file://" + shared + ",direct"
	} else {
		proxy = "file://" + shared + "," + cmp.Or(proxy, goProxy+",direct")
	}
	const origin = "your Go modules are shared"
	a.variables = []Variable{{Name: "GOMODCACHE", Value: own, Origin: origin}, {Name: "GOPROXY", Value: proxy, Origin: origin}}
	// Go asks no proxy for a private module, so the box's cache gets links to those.
	for _, name := range private {
		for _, file := range []string{name + ".mod", name + ".zip", name + ".info"} {
			if _, err := os.Lstat(bind.Source + file); err == nil {
				a.mount("a private Go module", mounts.Symlink(shared+file, own+goDownloads+file))
			}
		}
	}
	return a
}

// goSetting returns a variable as the box's Go will have it.
func goSetting(name string, env *Environment, copies []home.Copy) (value string) {
	if v := env.Find(name); v != nil {
		return v.Value
	}
	for _, c := range copies {
		if c.Kind == home.Settings && c.Path == ".config/go/env" {
			_, value, _ = strings.Cut("\n"+c.Text, "\n"+name+"=")
		}
	}
	value, _, _ = strings.Cut(value, "\n")
	return strings.TrimSpace(value)
}

// privateModules returns the versions in a go.sum that fit one of Go's patterns, as /MODULE/@v/VERSION.
func privateModules(sums, patterns string) (names []string) {
	if patterns == "" {
		return nil
	}
	for line := range strings.Lines(readText(sums, 4<<20)) {
		module, rest, _ := strings.Cut(line, " ")
		version, _, ofGoMod := strings.Cut(rest, "/go.mod ")
		name := "/" + module + "/@v/" + version
		if ofGoMod && path.Clean(name) == name && len(names) < maxPrivateModules && matchesModule(patterns, module) {
			names = append(names, escapeModule(name))
		}
	}
	return names
}

// matchesModule reports whether one of Go's patterns fits a module, or a folder above it.
func matchesModule(patterns, module string) bool {
	for ; module != "." && module != "/"; module = path.Dir(module) {
		for pattern := range strings.SplitSeq(patterns, ",") {
			if fits, _ := path.Match(strings.TrimSuffix(pattern, "/"), module); fits {
				return true
			}
		}
	}
	return false
}

// escapeModule spells a name as Go's cache does, with !a for A.
func escapeModule(name string) string {
	var out strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			out.WriteByte('!')
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}
