package hostpath

import (
	"slices"
	"strings"
)

// KeyFolders are the credentials that people link into a dotfiles folder.
var KeyFolders = []string{".ssh", ".gnupg", ".aws"}

// Credentials lists, relative to the home, what no link and no program brings into a box.
var Credentials = append([]string{
	".azure", ".kube", ".password-store", ".pki", ".mozilla", ".netrc", ".git-credentials",
	".config/gcloud", ".config/gh", ".config/git/credentials", ".local/share/keyrings", ".local/share/kwalletd",
	".docker/config.json", ".pgpass", ".pypirc", ".vault-token", ".config/google-chrome", ".config/chromium",
}, KeyFolders...)

// OffLimits reports whether a clean path is, holds or lies in a place for
// credentials or sockets. Home is the user's, real.
func (r *Resolver) OffLimits(home, path string) bool {
	inHome, ok := strings.CutPrefix(path, strings.TrimSuffix(home, "/")+"/")
	if Within(path, home) || ok && slices.ContainsFunc(Credentials, func(name string) bool { return Overlap(name, inHome) }) {
		return true
	}
	for _, name := range KeyFolders {
		if moved, err := r.Resolve(home + "/" + name); err == nil && Overlap(moved.Real, path) {
			return true
		}
	}
	return !Within(home, path) && WithinAny([]string{"/proc", "/sys", "/dev", "/run"}, path) || path == "/tmp"
}
