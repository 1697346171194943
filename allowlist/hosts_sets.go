package allowlist

import (
	"maps"
	"slices"
)

// hostSets has the members of each set. No set holds a general storage service, since anyone
// can open a bucket there, to which a box could then upload the project.
var hostSets = map[string][]string{
	"@crates": {"crates.io", "index.crates.io", "static.crates.io"},
	"@github": {"github.com", "github.com:22", "api.github.com", "codeload.github.com", "*.githubusercontent.com"},
	"@go":     {"proxy.golang.org", "sum.golang.org"},
	"@npm":    {"registry.npmjs.org", "registry.yarnpkg.com"},
	"@pypi":   {"pypi.org", "files.pythonhosted.org"},
}

// HostSets returns the names of the sets that [ParseHosts] knows.
func HostSets() []string { return slices.Sorted(maps.Keys(hostSets)) }
