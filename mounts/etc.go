package mounts

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// etcPicks names what a box sees of /etc. A final * stands for a version. Folders
// that also hold keys (ssl, pki, ssh) appear only in part.
const etcPicks = `
	passwd group nsswitch.conf hosts host.conf resolv.conf gai.conf services protocols
	ssl/certs ssl/cert.pem ssl/ca-bundle.pem ssl/openssl.cnf ssl/openssl.cnf.d
	pki/ca-trust pki/java pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf pki/tls/openssl.d
	ca-certificates/extracted crypto-policies ssh/ssh_known_hosts
	ld.so.cache ld-musl-* alternatives os-release debian_version
	localtime timezone terminfo inputrc mime.types fonts vim vimrc nanorc
	gitconfig gitattributes npmrc pip.conf python3* java* maven R php texmf clang
`

// etcSettings are the files among the picks in which people keep credentials.
// One that holds any is hidden. If its program stops at a file that it cannot
// read, the box gets the blank text instead.
var etcSettings = [...]struct{ name, blank string }{
	{"npmrc", ""},
	{"pip.conf", ""},
	{"gitconfig", "# " + withheld + "\n"},
	{"maven/settings.xml", "<settings><!-- " + withheld + " --></settings>\n"},
	{"R/Renviron.site", "# " + withheld + "\n"},
	{"R/Rprofile.site", "# " + withheld + "\n"},
}

const (
	withheld        = "The host's file is left out of this box, since it seems to hold a credential."
	maxSettingsSize = 1 << 20
)

// etc returns the picks that exist in dir, the host's /etc.
func etc(dir string) []Mount {
	present := map[string]fs.FileMode{}
	var names []string
	entries, _ := os.ReadDir(dir) // without /etc there is nothing to pick
	for _, entry := range entries {
		present[entry.Name()] = entry.Type()
		names = append(names, entry.Name())
	}

	var list []Mount
	add := func(name string) {
		top, _, nested := strings.Cut(name, "/")
		kind, ok := present[top]
		source, target := dir+"/"+name, "/etc/"+name
		if !ok {
			return
		}
		if nested {
			info, err := os.Lstat(source)
			if err != nil {
				return
			}
			kind = info.Mode().Type()
		}
		if link := linkIntoUsr(source, kind); link != "" {
			list = append(list, Symlink(link, target))
		} else {
			// A bind follows links, so resolv.conf brings its content and not /run.
			list = append(list, Mount{Source: source, Target: target, Optional: true})
		}
	}
	for pick := range strings.FieldsSeq(etcPicks) {
		prefix, versioned := strings.CutSuffix(pick, "*")
		if !versioned {
			add(pick)
			continue
		}
		for _, name := range names {
			if strings.HasPrefix(name, prefix) {
				add(name)
			}
		}
	}
	for _, s := range etcSettings {
		top, _, _ := strings.Cut(s.name, "/")
		if _, ok := present[top]; !ok || !fileHoldsCredential(dir+"/"+s.name) {
			continue
		}
		mask := Mount{Kind: KindHidden, Target: "/etc/" + s.name}
		// A file is mounted through a link, whose target the box may lack.
		info, err := os.Lstat(dir + "/" + s.name)
		if s.blank != "" && (top == s.name || err == nil && info.Mode().IsRegular()) {
			mask = File(mask.Target, s.blank)
			list = slices.DeleteFunc(list, func(m Mount) bool { return m.Target == mask.Target })
		}
		list = append(list, mask)
	}
	return append(list, sshConfig(dir)...)
}

// fileHoldsCredential is also true of a file that cannot be checked.
func fileHoldsCredential(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false // the box cannot reach it either
	}
	if !info.Mode().IsRegular() || info.Size() > maxSettingsSize {
		return !info.IsDir()
	}
	data, err := os.ReadFile(path)
	return err != nil || HoldsCredential(string(data))
}

// linkIntoUsr returns the content of a link that works in the box as it is.
// Programs read the time zone's name from the link /etc/localtime.
func linkIntoUsr(source string, kind fs.FileMode) string {
	if kind != fs.ModeSymlink {
		return ""
	}
	link, _ := os.Readlink(source)
	if to := path.Join("/", link); strings.HasPrefix(to, "/usr/share/zoneinfo/") || to == "/usr/lib/os-release" {
		return link
	}
	return ""
}
