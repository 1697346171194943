package allowlist

import (
	"path"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
)

// defaultEnv are the variables that every box gets if the caller has them.
var defaultEnv = []string{
	// Agents give bash a socket as its input. If SHLVL is not set, bash then assumes a remote
	// login, and runs ~/.bashrc before each command.
	"SHLVL",
	// Terminal.
	"TERM", "COLORTERM", "COLORFGBG", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "VTE_VERSION", "TERMINFO", "TMUX", "STY", "ZELLIJ",
	"TERMINFO_DIRS", "TERMINAL_EMULATOR", "KITTY_WINDOW_ID", "WT_SESSION", "WEZTERM_PANE", "KONSOLE_VERSION", "ALACRITTY_WINDOW_ID",
	"ITERM_SESSION_ID", "LC_TERMINAL", "LC_TERMINAL_VERSION", "GNOME_TERMINAL_SCREEN", "TILIX_ID", "TERMINATOR_UUID", "XTERM_VERSION", "INSIDE_EMACS",
	"COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "LS_COLORS",
	// Locale and time zone.
	"LANG", "LANGUAGE", "LC_ALL", "LC_ADDRESS", "LC_COLLATE", "LC_CTYPE", "LC_IDENTIFICATION", "LC_MEASUREMENT",
	"LC_MESSAGES", "LC_MONETARY", "LC_NAME", "LC_NUMERIC", "LC_PAPER", "LC_TELEPHONE", "LC_TIME", "LOCALE_ARCHIVE", "TZ",
	// Proxies.
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	// Editor and pager.
	"EDITOR", "VISUAL", "PAGER", "MANPAGER", "LESS", "GIT_EDITOR", "GIT_PAGER",
	// Toolchain settings.
	"CI", "DO_NOT_TRACK", "SOURCE_DATE_EPOCH", "CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS",
	"CGO_ENABLED", "GOFLAGS", "GOTOOLCHAIN", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB",
	"NODE_ENV", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONUTF8", "RUSTFLAGS", "RUST_BACKTRACE",
	"RUSTUP_TOOLCHAIN", "PYENV_VERSION", "RBENV_VERSION",
	"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
	"GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE", "GIT_CONFIG_NOSYSTEM", "GIT_LFS_SKIP_SMUDGE", "EMAIL", "JJ_USER", "JJ_EMAIL",
}

// caEnv are the variables that name the certificates which a client trusts.
var caEnv = []string{
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
	"GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT",
	"NPM_CONFIG_CAFILE", "npm_config_cafile",
}

// mirrorEnv are the variables that name a package mirror. They pass only if the URL holds no credential.
var mirrorEnv = []string{"GOPROXY", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "NPM_CONFIG_REGISTRY", "npm_config_registry"}

// Env returns the NAME=VALUE entries of environ that may enter a box, in their
// order. Those are the settings for the terminal, locale, time zone,
// proxies, CA certificates, editor, pager, compilers and telemetry, and package mirrors
// whose URL has no user, query or token. PATH and HOME are not among them.
func Env(environ []string) (kept []string) {
	for _, entry := range environ {
		if name, value, ok := strings.Cut(entry, "="); ok && passesByDefault(name, value) {
			kept = append(kept, entry)
		}
	}
	return kept
}

func passesByDefault(name, value string) bool {
	return slices.Contains(defaultEnv, name) || slices.Contains(caEnv, name) || isOptOut(name, value) ||
		slices.Contains(mirrorEnv, name) && mounts.WithoutCredentials("", name+"="+value) == name+"="+value
}

// isOptOut reports whether a variable is some tool's on/off switch for telemetry, such as NEXT_TELEMETRY_DISABLED.
func isOptOut(name, value string) bool {
	return (strings.Contains(name, "TELEMETRY") || strings.Contains(name, "ANALYTICS") || name == "CHECKPOINT_DISABLE") &&
		slices.Contains([]string{"0", "1", "true", "false", "yes", "no", "on", "off"}, strings.ToLower(value))
}

// EnvPath is a file or folder that a variable names.
type EnvPath struct {
	Variable string
	Path     string // absolute; it may not exist
}

// EnvPaths returns the CA certificates and terminal descriptions that env
// names. A box has to see them for the variables to work.
func EnvPaths(env []string) []EnvPath {
	var paths []EnvPath
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if name != "TERMINFO" && name != "TERMINFO_DIRS" && !slices.Contains(caEnv, name) {
			continue
		}
		list := []string{value}
		if name == "SSL_CERT_DIR" || name == "TERMINFO_DIRS" {
			list = strings.Split(value, ":")
		}
		for _, p := range list {
			if path.IsAbs(p) {
				paths = append(paths, EnvPath{name, p})
			}
		}
	}
	return paths
}

// IsProxyVariable reports whether a NAME or NAME=VALUE would send clients to a proxy,
// which a box with its own network cannot reach.
func IsProxyVariable(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	switch strings.ToLower(name) {
	case "http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy", "npm_config_proxy", "npm_config_https_proxy":
		return true
	}
	return false
}
