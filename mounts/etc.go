package mounts

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// etcPicks names what a box sees of /etc. A final * stands for a version. Folders
// that also hold keys (ssl, pki, ssh) appear only in part. A list of what to hide
// would show the passwords of each program that it does not know.
const etcPicks = `
	passwd group nsswitch.conf hosts host.conf resolv.conf gai.conf services protocols
	ssl/certs ssl/cert.pem ssl/ca-bundle.pem ssl/openssl.cnf ssl/openssl.cnf.d
	pki/ca-trust pki/java pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf pki/tls/openssl.d
	ca-certificates/extracted crypto-policies ssh/ssh_known_hosts
	ld.so.cache ld-musl-* alternatives os-release debian_version
	localtime timezone terminfo inputrc mime.types fonts vim vimrc nanorc
	gitconfig gitattributes npmrc pip.conf xdg/pip/pip.conf uv/uv.toml gemrc python3* java* maven R php texmf clang
	lsb-release redhat-release fedora-release arch-release alpine-release ld.so.conf ld.so.conf.d gnutls/config
	papersize manpath.config man_db.conf groff xml sgml asciidoc dblatex highlight enscript.cfg a2ps.cfg lynx w3m
	chromium.d chromium/master_preferences firefox firefox-esr libreoffice gimp ImageMagick-* ghostscript matplotlibrc
	perl/XML erlang mono dotnet julia racket nim groovy ant.conf octave.conf sbclrc common-lisp luarocks tcltk
	fpc.cfg ldc2.conf ocamlfind.conf ocamlfind.conf.d openmpi OpenCL vulkan odbcinst.ini quilt.quiltrc
	emacs xdg/nvim screenrc tmux.conf gdb/gdbinit postgresql-common/user_clusters dpkg/origins
`

// etcSettings are the files among the picks in which people keep credentials.
const etcSettings = `npmrc pip.conf xdg/pip/pip.conf uv/uv.toml gemrc gitconfig maven/settings.xml R/Renviron.site R/Rprofile.site`

const maxSettingsSize = 1 << 20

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
	for name := range strings.FieldsSeq(etcSettings) {
		top, _, _ := strings.Cut(name, "/")
		if _, ok := present[top]; !ok {
			continue
		}
		if cover, needed := filteredCopy(dir, name); needed {
			list = append(slices.DeleteFunc(list, func(m Mount) bool { return m.Target == cover.Target && cover.Kind == KindFile }), cover)
		}
	}
	return append(list, sshConfig(dir)...)
}

// filteredCopy returns the mount that keeps a file's credentials out of the box, if
// it has any. A file that cannot be checked is hidden.
func filteredCopy(dir, name string) (cover Mount, needed bool) {
	source, hidden := dir+"/"+name, Mount{Kind: KindHidden, Target: "/etc/" + name}
	info, err := os.Stat(source)
	if err != nil || info.IsDir() {
		return Mount{}, false // the box cannot read it either
	}
	if !info.Mode().IsRegular() || info.Size() > maxSettingsSize {
		return hidden, true
	}
	data, err := os.ReadFile(source)
	if err != nil {
		return hidden, true
	}
	clean := WithoutCredentials(name, string(data))
	if clean == string(data) {
		return Mount{}, false
	}
	// In a folder of the host's, a file is mounted through a link, whose target the box may lack.
	if _, err := os.Readlink(source); err == nil && strings.Contains(name, "/") {
		return hidden, true
	}
	return File(hidden.Target, clean), true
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
