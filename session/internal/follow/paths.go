package follow

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/account"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

const becauseCredential = "it seems to hold a credential"

// finder looks up the paths that settings name, applies the rules that hold for all of
// them, and collects the result.
type finder struct {
	Host
	Result
	resolver        *hostpath.Resolver
	writableFolders []string // Host.Writable without the login files
	done            map[[2]string]bool
	lookups         int
}

// noSuchUser is where ~NAME leads in a box, which knows no other user's home.
const noSuchUser = "/~"

// locate returns the place of an absolute path, or of one that starts from the home.
func (f *finder) locate(path string) (place, bool) {
	if user, rest, _ := strings.Cut(path, "/"); len(user) > 1 && user[0] == '~' && user[1:] != f.User {
		dir := account.HomeOf(user[1:])
		return place{dir, noSuchUser}.join(rest), dir != ""
	}
	for _, home := range []string{"~", "~" + f.User, "$HOME", "${HOME}", "{env:HOME}"} {
		if rest, ok := strings.CutPrefix(path, home); ok && (rest == "" || rest[0] == '/') {
			return place{f.Home, f.BoxHome}.join(rest), true
		}
	}
	return place{filepath.Clean(path), filepath.Clean(path)}, filepath.IsAbs(path)
}

func (f *finder) exists(path string) bool {
	if f.lookups++; f.lookups > maxLookups {
		return false
	}
	_, err := f.resolver.Resolve(path)
	return !safefs.Missing(err)
}

// glob returns the places that exist for a path, which may hold a *.
func (f *finder) glob(pattern place) (list []place) {
	if f.exists(pattern.host) {
		return []place{pattern}
	}
	if f.lookups > maxLookups {
		return nil
	}
	for _, m := range hostpath.Glob(pattern.host, pattern.box) {
		list = append(list, place{m[0], m[1]})
	}
	return list
}

func (f *finder) offLimits(path string, found hostpath.Path) bool {
	private := slices.ContainsFunc(f.Private, func(dir string) bool { return hostpath.Overlap(dir, found.Real) })
	return private || f.resolver.OffLimits(f.Home, found.Real) || f.resolver.OffLimits(f.Home, path)
}

// refuse keeps a path out of the box without asking. Option is the flag that would show it, if any.
func (n *Need) refuse(why, option string) { n.Real, n.Refused, n.Option = "", why, option }

// ask makes a request of a path.
func (n *Need) ask(why string) { n.Ask, n.Refused, n.Option = true, why, "--ro" }

// inspect applies the rules that hold for every named path, such as that no folder comes unasked.
// Ok is false if the host has nothing there, or if the box has its own, as with /tmp.
func (f *finder) inspect(from source, at place) (need Need, found hostpath.Path, ok bool) {
	boxHasOwn := at.host == "/" || at.host == "/tmp" || hostpath.WithinAny([]string{"/dev", "/proc", "/sys"}, at.host) && !hostpath.Within(f.Home, at.host)
	if boxHasOwn || !f.exists(at.host) {
		return need, found, false
	}
	found, err := f.resolver.Resolve(at.host)
	if _, unreachable := errors.AsType[*fs.PathError](err); unreachable {
		return need, found, false
	}
	need = Need{By: from.host, Path: at.host, Target: at.box, Real: found.Real}
	ownProse := isProse(found.Real) && hostpath.Within(from.confined, found.Real)
	need.Own = !from.hostile && !from.project
	switch {
	case err != nil:
		need.refuse(hint.Line(err), "")
	case hostpath.Within(noSuchUser, at.box):
		need.refuse("the box knows no other user's name", "")
	case f.offLimits(at.host, found):
		need.refuse("it is, or holds, a place for credentials, sockets or nsbox's state", "")
	case found.Mode.IsDir():
		need.ask("a folder comes only if you allow it")
		need.Own = need.Own && !f.resolver.HoldsWritable(found.Real) // the answer about a folder around the project holds only for that project
	case from.hostile:
		need.refuse("a box can write those settings", "--ro")
	case from.confined != "" && !ownProse:
		need.refuse("a clone or an earlier box may have written that", "--ro")
	case found.Mode&fs.ModeIrregular != 0:
		need.refuse("it is neither a file nor a folder", "--ro")
	}
	return need, found, true
}

// data makes a request of a path.
func (f *finder) data(from source, at place) {
	if need, _, ok := f.inspect(from, at); ok {
		need.asData()
		f.add(need)
	}
}

// asData makes a request of a file that is neither a program nor instructions.
func (n *Need) asData() {
	switch {
	case n.Refused != "":
	case isSecret(n.Real):
		n.refuse(becauseCredential, "--ro")
	default:
		n.ask("it is data, and no program or instructions")
	}
}

// Judge reads a named file, and then sets Real or Refused. It is a step of its own
// because the box often has the file anyway, and a bundle of certificates is large.
func (n *Need) Judge() {
	if n.unread == "" {
		return
	}
	n.Real, n.unread = n.unread, ""
	if isSecret(n.Real) {
		n.refuse(becauseCredential, "--ro")
	}
}

// repository returns the top of the repository that holds dir, or else dir.
func (f *finder) repository(dir string) string {
	for top := dir; !hostpath.Within(top, f.Home); top = filepath.Dir(top) {
		if f.exists(top + "/.git") {
			return top
		}
	}
	return dir
}

// first reports whether this is the first call with these words. It ends cycles and repeated work.
func (f *finder) first(verb, object string) bool {
	seen := f.done[[2]string{verb, object}]
	f.done[[2]string{verb, object}] = true
	return !seen
}

func (f *finder) add(need Need) { f.Needs = append(f.Needs, need) }
