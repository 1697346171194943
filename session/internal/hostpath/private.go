package hostpath

// KeyFolders are the credentials that people link into a dotfiles folder.
var KeyFolders = []string{".ssh", ".gnupg", ".aws"}

// Credentials lists, relative to the home, what no link and no program brings into a box.
var Credentials = append([]string{
	".azure", ".kube", ".password-store", ".pki", ".mozilla", ".netrc", ".git-credentials",
	".config/gcloud", ".config/gh", ".config/git/credentials", ".local/share/keyrings", ".local/share/kwalletd",
}, KeyFolders...)
