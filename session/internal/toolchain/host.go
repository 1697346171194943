package toolchain

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// hostFiles answers questions about the host's paths, and decides which of them may be shown at all.
type hostFiles struct {
	host    Host
	home    string   // the real path of the user's home
	private []string // see offLimits, which fills it in
}

// A program never brings anything in these folders into view.
var privateOnHost = []string{"/run", "/var/run", "/proc", "/sys", "/dev", "/etc"}

// These folders may hold programs further down, and much else besides.
var (
	broadInHome = []string{".local", ".local/share", ".local/state", ".cache", "Documents", "Desktop", "Downloads"}
	broadOnHost = []string{"/var/tmp", "/var/lib", "/usr/local"}
)

func (h *hostFiles) exists(path string) bool {
	_, err := h.host.Resolver.Resolve(path)
	return err == nil
}

// writable reports whether a box can write a real path.
func (h *hostFiles) writable(real string) bool { return h.host.Resolver.Writable(real) != "" }

// offLimits reports whether a path lies in a place for credentials or sockets, holds
// such a place, or was reached through a link in one.
func (h *hostFiles) offLimits(p hostpath.Path) bool {
	if h.private == nil {
		h.private = slices.Clone(h.host.Private)
		for _, name := range hostpath.Credentials {
			dir := strings.TrimSuffix(h.home, "/") + "/" + name
			h.private = append(h.private, dir)
			if slices.Contains(hostpath.KeyFolders, name) {
				if moved, err := h.host.Resolver.Resolve(dir); err == nil && moved.Real != dir {
					h.private = append(h.private, moved.Real)
				}
			}
		}
	}
	inHome := h.home != "/" && hostpath.Within(h.home, p.Real) // a home may lie in /run
	if !inHome && hostpath.WithinAny(privateOnHost, p.Real) {
		return true
	}
	if slices.ContainsFunc(h.private, func(dir string) bool { return hostpath.Overlap(dir, p.Real) }) {
		return true
	}
	return slices.ContainsFunc(p.Links, func(link mounts.Mount) bool { return hostpath.WithinAny(h.private, link.Target) })
}

// IsBroad reports whether a folder is a place for many things, not one tool's.
func (h *hostFiles) IsBroad(real string) bool {
	name, inHome := strings.CutPrefix(real, h.home+"/")
	if inHome && slices.Contains(broadInHome, name) {
		return true
	}
	holdsHome, topLevel := hostpath.Within(real, h.home), filepath.Dir(real) == "/"
	return holdsHome || topLevel || slices.Contains(broadOnHost, real)
}

// mountable reports whether a path may be shown. Every bind mount has to pass this test.
func (h *hostFiles) mountable(p hostpath.Path) bool {
	narrow := p.Mode.IsRegular() || p.Mode.IsDir() && !h.IsBroad(p.Real)
	return narrow && !h.writable(p.Real) && !h.offLimits(p)
}

// program resolves a path to an executable file that no box can have written.
func (h *hostFiles) program(path string) (hostpath.Path, bool) {
	p, err := h.host.Resolver.Resolve(path)
	executable := err == nil && p.Mode.IsRegular() && p.Mode&0o111 != 0
	return p, executable && !h.writable(p.Real) && !h.offLimits(p)
}

// isCheckout reports whether a folder is a project of the user's. A package.json in a hidden folder
// of the home does not count, since it belongs to a package manager's cache or global install.
func (h *hostFiles) isCheckout(dir string) bool {
	return h.exists(dir+"/.git") || h.exists(dir+"/package.json") && !strings.HasPrefix(dir, h.home+"/.")
}

// locate finds a program by its name on PATH, or by its absolute path. It skips those for which
// passOver, if not nil, returns true. If it refuses one, it puts the path in missing.Refused.
func (h *hostFiles) locate(name string, missing *MissingError, passOver func(real string) bool) (string, hostpath.Path) {
	paths := []string{name}
	if !strings.Contains(name, "/") {
		paths = append(h.pathEntries(), usrBin, "/bin")
		for i := range paths {
			paths[i] = filepath.Join(paths[i], name)
		}
	}
	for _, path := range paths {
		p, ok := h.program(path)
		if ok && passOver != nil && passOver(p.Real) {
			continue
		}
		if ok {
			return path, p
		}
		if p.Mode.IsRegular() && p.Mode&0o111 != 0 && missing.Refused == "" {
			missing.Refused = path
		}
	}
	return "", hostpath.Path{}
}

// pathEntries leaves out relative entries, which the project would control, nsbox's shims, and
// the Windows drives of WSL, which are slow and hold no Linux programs.
func (h *hostFiles) pathEntries() []string {
	var entries []string
	for entry := range strings.SplitSeq(h.host.Getenv("PATH"), ":") {
		drive := len(entry) > 6 && strings.HasPrefix(entry, "/mnt/") && entry[6] == '/' && h.host.Getenv("WSL_DISTRO_NAME") != ""
		if filepath.IsAbs(entry) && !drive && !IsShimFolder(entry) {
			entries = append(entries, filepath.Clean(entry))
		}
	}
	return entries
}

// place returns the folder that an XDG variable names, or else the one in the home.
func (h *hostFiles) place(variable, inHome string) string {
	if dir := h.host.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	return filepath.Join(h.host.Home, inHome)
}

// InstallOf returns the host paths that a program needs in order to run: its package
// or its prefix if it has one, and else the file. It returns nothing for a path that
// is no program, or is private.
func (h *hostFiles) InstallOf(path string) (paths []string) {
	p, ok := h.program(path)
	if !ok {
		return nil
	}
	for _, spelling := range []string{path, p.Real} {
		install := cmp.Or(h.packageOf(spelling), spelling)
		if found, err := h.host.Resolver.Resolve(install); err != nil || !h.mountable(found) {
			install = spelling
		}
		covered := slices.ContainsFunc(paths, func(earlier string) bool {
			found, _ := h.host.Resolver.Resolve(earlier)
			return hostpath.Within(found.Real, install)
		})
		if !covered {
			paths = append(paths, install)
		}
	}
	return paths
}

func (h *hostFiles) packageOf(program string) string {
	if prefix, _, ok := strings.Cut(program, "/node_modules/"); ok {
		return prefix + "/node_modules"
	}
	if prefix := prefixOf(filepath.Dir(program)); prefix != "" && h.exists(prefix+"/lib") {
		return prefix
	}
	return ""
}

// list is [os.ReadDir] without the sorting, which takes longer than the reading. It returns
// nothing for a folder that cannot be listed, since the box cannot list that either.
func list(dir string) []fs.DirEntry {
	folder, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(-1)
	return entries
}

// glob returns the paths in dir that match name. If name has no *, its path need not exist.
func glob(dir, name string) []string {
	if !strings.Contains(name, "*") {
		return []string{filepath.Join(dir, name)}
	}
	paths, _ := filepath.Glob(hostpath.QuoteGlob(dir) + "/" + name) // the patterns are well-formed
	return paths
}

// listed reports whether name is one of the words in list. Tables in this package are such
// strings, because they cost a start nothing to initialise.
func listed(list, name string) bool {
	for word := range strings.FieldsSeq(list) {
		if word == name {
			return true
		}
	}
	return false
}
