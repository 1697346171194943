package explain

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"strings"
)

//go:embed apparmor.profile
var appArmorProfile string

// containerProfile is the name of the profile for a container's host. It attaches to no path.
const containerProfile = "nsbox-container"

// confiner returns the name of the AppArmor profile that is enforced on this process, or "" if none is.
func (f facts) confiner() string {
	name, mode, hasMode := strings.Cut(f.label, " (")
	if !hasMode || mode == "unconfined)" || mode == "complain)" {
		return ""
	}
	return name
}

// profileName gives each binary a profile of its own, since loading one replaces any of the same name.
// A plain path gets AppArmor's usual name, which is also that of the profile in our packages.
func profileName(binary string) string {
	const plain = "abcdefghijklmnopqrstuvwxyz0123456789/-_"
	if strings.Trim(binary, plain) == "" && len(binary) < 100 {
		return strings.ReplaceAll(strings.TrimPrefix(binary, "/"), "/", ".")
	}
	sum := sha256.Sum256([]byte(binary))
	return fmt.Sprintf("nsbox-%x", sum[:6])
}

// allowBinary returns the profile that lets a binary use user namespaces on Ubuntu.
func allowBinary(binary string) setting {
	name := profileName(binary)
	// AppArmor reads these as patterns, variables or the end of the path.
	binary = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`, `^`, `\^`, "\n", `\012`).Replace(binary)
	return profileFile(name, strings.NewReplacer("@NAME@", name, "@BINARY@", binary).Replace(appArmorProfile))
}

// allowContainers returns the profile that lets a container use user namespaces, if it is started with that profile.
func allowContainers() setting {
	return profileFile(containerProfile, strings.Replace(appArmorProfile, `@NAME@ "@BINARY@"`, containerProfile, 1))
}

func profileFile(name, text string) setting {
	return setting{"/etc/apparmor.d/" + name, text, "apparmor_parser -r"}
}
