// Package toolchain decides which of the user's programs a box sees, and which
// of the files around them. It only reads the host.
//
// Call [Tools.ShowPath] or [Tools.Allow] to choose the mode, then [Tools.Find]
// for an agent, and then collect the mounts and variables. To show a path is to
// mount it read-only at the same path in the box.
//
// The package also knows where package managers keep their settings ([Managers]),
// and which programs a project uses ([UsesOf]).
package toolchain

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// Host holds the facts that the choice depends on.
type Host struct {
	Home    string                   // the user's home, absolute
	BoxHome string                   // HOME in the box; default Home
	Getenv  func(name string) string // the caller's environment, PATH included

	// Resolver has to know every folder that a box can write.
	Resolver *hostpath.Resolver

	// Private lists more real paths that no program brings into view, such as
	// nsbox's state folder.
	Private []string

	Agents []AgentInstall
}

// Mount is a mount and why it is there.
type Mount struct {
	mounts.Mount
	Reason string
}

// Tools collects what one box sees. It is not safe for concurrent use.
type Tools struct {
	mountList
	roots      []root   // see installRoots, which fills it in
	path       []string // the entries of the box's PATH
	env        []string // more variables for the box
	exec       []string // what --strict-exec lets the kernel execute
	redirected bool     // some tool installs its programs into BoxPrefix
	partials   []Partial
}

// New returns Tools that show only the system's programs so far.
func New(host Host) *Tools {
	host.Home = filepath.Clean(host.Home)
	if host.BoxHome == "" {
		host.BoxHome = host.Home
	}
	t := &Tools{mountList: mountList{hostFiles: hostFiles{host: host, home: host.Home}, bound: map[string]bool{}, done: map[task]bool{}}}
	if p, _ := host.Resolver.Resolve(host.Home); p.Real != "" {
		t.home = p.Real
	}
	return t
}

// Mounts returns base, which is [mounts.System], and the mounts for the chosen
// programs. In allowlist mode these replace the /usr, /bin and /sbin of base.
func (t *Tools) Mounts(base []mounts.Mount) []Mount {
	if t.programs != nil {
		base = t.programs.Mounts(base)
	}
	list := make([]Mount, 0, len(base)+len(t.mounts))
	for _, m := range base {
		if t.programs != nil && hostpath.Within("/var", m.Target) {
			continue // these are parts of packages, as /usr/share is
		}
		reason := "system"
		if t.programs != nil && strings.HasPrefix(m.Target, "/usr/") {
			reason = "used by the allowed programs"
			if filepath.Dir(m.Target) == usrBin {
				reason = "allowed program"
			} else if m.Kind == mounts.KindBind {
				t.bound[m.Target] = true
			}
		}
		// mounts.System writes a file only to leave credentials out, except for ssh's config.
		if m.Kind == mounts.KindHidden || m.Kind == mounts.KindFile && !hostpath.Within("/etc/ssh", m.Target) {
			reason = Filtered
		}
		list = append(list, Mount{m, reason})
	}
	for _, m := range t.mounts {
		if t.needed(m) {
			list = append(list, m)
		}
	}
	return list
}

// homeVariables each name the folder of an installed tool. They pass if the box sees that folder.
var homeVariables = []string{"JAVA_HOME", "GOROOT", "MAVEN_HOME", "GRADLE_HOME", "CONDA_PREFIX", "VIRTUAL_ENV"}

// Env returns PATH, and the variables that lead each tool to its read-only
// install, as NAME=VALUE. Caches keep their default places in the box's home.
func (t *Tools) Env() []string {
	path := t.path
	if len(path) == 0 {
		path = []string{usrBin}
	}
	if t.programs == nil && t.redirected {
		path = append(slices.Clip(path), t.host.BoxHome+BoxPrefix+"/bin")
	}
	env := append([]string{"PATH=" + strings.Join(path, ":")}, t.env...)
	for _, name := range homeVariables {
		if value := t.host.Getenv(name); value != "" {
			if p, err := t.host.Resolver.Resolve(value); err == nil && (t.visible(p.Real) || t.writable(p.Real)) {
				env = append(env, name+"="+p.Real)
			}
		}
	}
	return env
}
