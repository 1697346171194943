package allowlist

// HostSets returns the names of the sets that [ParseHosts] knows.
func HostSets() []string {
	return []string{"@crates", "@github", "@go", "@npm", "@pypi"}
}

// hostSet returns the members of a set, or nil. No set holds a general storage
// service, where anyone can open a bucket to receive a project.
func hostSet(name string) []string {
	switch name {
	case "@crates":
		return []string{"crates.io", "index.crates.io", "static.crates.io"}
	case "@github":
		return []string{"github.com", "github.com:22", "api.github.com", "codeload.github.com", "*.githubusercontent.com"}
	case "@go":
		return []string{"proxy.golang.org", "sum.golang.org"}
	case "@npm":
		return []string{"registry.npmjs.org", "registry.yarnpkg.com"}
	case "@pypi":
		return []string{"pypi.org", "files.pythonhosted.org"}
	}
	return nil
}
