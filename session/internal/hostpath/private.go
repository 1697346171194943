package hostpath

// KeyFolders are the credentials that people link into a dotfiles folder.
var KeyFolders = []string{".ssh", ".gnupg", ".aws"}

// Credentials lists, relative to the home, what no link and no program brings into a box.
var Credentials = append([]string{
	".azure", ".kube", ".password-store", ".pki", ".mozilla", ".netrc", ".git-credentials",
	".config/gcloud", ".config/gh", ".config/git/credentials", ".local/share/keyrings", ".local/share/kwalletd",
}, KeyFolders...)

// OffLimits reports whether a clean path is, holds or lies in a place for
// credentials or sockets. Home is the user's, real.
func (r *Resolver) OffLimits(home, path string) bool {
	for _, name := range Credentials {
		if Overlap(home+"/"+name, path) {
			return true
		}
	}
	for _, name := range KeyFolders {
		if moved, err := r.Resolve(home + "/" + name); err == nil && Overlap(moved.Real, path) {
			return true
		}
	}
	return !Within(home, path) && WithinAny([]string{"/proc", "/sys", "/dev", "/run"}, path) || path == "/tmp"
}
