package allowlist

import "strings"

// sharedData is what every box gets of /usr, where the host has it.
var sharedData = []string{
	"/usr/lib", "/usr/lib64",
	"/usr/share/locale", "/usr/share/zoneinfo", "/usr/share/terminfo",
	"/usr/share/ca-certificates", "/usr/local/share/ca-certificates", "/usr/share/pki", "/usr/share/crypto-policies",
}

// needs is what a program uses beyond its libraries and its interpreter.
type needs struct {
	programs []string // names that it looks for on PATH
	data     []string // folders outside /usr/lib
	helpers  []string // folders whose programs it runs
}

// needsOf returns the needs of a well-known program. Its name may end in a version, as in python3.11 or gcc-12.
func needsOf(name string) needs {
	switch strings.TrimRight(name, "0123456789.-") {
	case "git":
		return needs{
			data:    []string{"/usr/libexec/git-core", "/usr/libexec/git", "/usr/share/git-core"},
			helpers: []string{"/usr/lib/git-core", "/usr/libexec/git-core", "/usr/libexec/git"},
		}
	case "gcc", "g++", "cc", "c++", "cpp", "clang", "clang++":
		return needs{
			programs: []string{"as", "ld"},
			data:     []string{"/usr/include", "/usr/local/include", "/usr/libexec/gcc"},
			helpers:  []string{"/usr/lib/gcc", "/usr/lib64/gcc", "/usr/libexec/gcc"},
		}
	case "node", "nodejs": // Debian's node loads parts of itself from this folder
		return needs{data: []string{"/usr/share/nodejs"}}
	case "python":
		return needs{data: []string{"/usr/share/python-wheels", "/usr/local/lib"}}
	case "perl":
		return needs{data: []string{"/usr/share/perl", "/usr/share/perl5"}}
	case "ruby":
		return needs{data: []string{"/usr/share/ruby", "/usr/share/rubygems", "/usr/share/rubygems-integration", "/usr/share/gems"}}
	case "java", "javac":
		return needs{data: []string{"/usr/share/java"}}
	case "vi", "vim":
		return needs{data: []string{"/usr/share/vim"}}
	case "file":
		return needs{data: []string{"/usr/share/misc", "/usr/share/file"}}
	case "nano", "nvim", "zsh", "fish", "cmake", "gdb", "bison":
		return needs{data: []string{"/usr/share/" + name}}
	case "egrep", "fgrep":
		return needs{programs: []string{"grep"}}
	case "gunzip", "zcat":
		return needs{programs: []string{"gzip"}}
	}
	return needs{}
}

// packageOf returns the needs of a program whose real path lies outside the bin
// folders. Such a program looks for the rest of its package near that path.
func packageOf(real string) needs {
	var n needs
	if parts := strings.SplitN(real, "/", 5); len(parts) >= 4 && parts[1] == "usr" {
		// Debian splits a package between /usr/lib/NAME and /usr/share/NAME.
		n.data = []string{"/usr/share/" + parts[3]}
		if parts[2] == "libexec" {
			n.data = append(n.data, "/usr/libexec/"+parts[3])
		}
	}
	if prefix, rest, ok := strings.Cut(real, "/node_modules/"); ok {
		scope, _, _ := strings.Cut(rest, "/")
		n.helpers = []string{prefix + "/node_modules/" + scope}
	} else if prefix, _, ok := strings.Cut(real, "/bin/"); ok && strings.Count(prefix, "/") > 2 {
		n.helpers = []string{prefix + "/pkg/tool", prefix + "/libexec", prefix + "/lib/jspawnhelper"}
	}
	return n
}
