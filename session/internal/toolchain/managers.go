package toolchain

// Manager says where a package manager keeps the user's settings. The lists are
// words with spaces between them, which cost a start nothing to initialise.
type Manager struct {
	Name  string
	Signs string // a project that has one of these files uses it

	// Files are relative to the home. After each may come =$VARIABLE/REST, which says where the
	// host has it if that variable is set. XDG_CONFIG_HOME always counts for a file in .config.
	Files string

	System    string // the names of its files in /etc and in installs
	Variables string // names, or prefixes that end in _

	// Places are the settings that choose where it writes, such as its cache. They are
	// dropped, since the box cannot write the host's folders.
	Places string
}

// Managers is the one list of settings that come along without their credentials.
var Managers = []Manager{
	{
		Name: "npm", Signs: "package.json", System: "npmrc",
		Files: `.npmrc=$NPM_CONFIG_USERCONFIG=$npm_config_userconfig .config/pnpm/rc .config/pnpm/config.yaml
			.yarnrc .yarnrc.yml .bunfig.toml .config/.bunfig.toml`,
		Variables: "npm_config_ NPM_CONFIG_ pnpm_config_ PNPM_CONFIG_ YARN_ BUN_CONFIG_ COREPACK_",
		Places: `cache tmp logsdir globalconfig globalprefix localprefix initmodule nodegyp home
			storedir cachedir statedir globaldir globalbindir cachefolder globalfolder dir`,
	},
	{
		Name: "Python", Signs: "pyproject.toml requirements.txt setup.py Pipfile environment.yml .venv", System: "pip.conf uv.toml .condarc",
		Files: `.config/pip/pip.conf=$PIP_CONFIG_FILE .pip/pip.conf .config/uv/uv.toml=$UV_CONFIG_FILE .config/uv/.python-version
			.config/pypoetry/config.toml=$POETRY_CONFIG_DIR/config.toml .condarc=$CONDARC`,
		Variables: "PIP_ UV_ POETRY_",
		Places:    "cachedir log tooldir toolbindir pythoninstalldir pythonbindir installdir home datadir",
	},
	{
		Name: "cargo", Signs: "Cargo.toml",
		Files:     ".cargo/config.toml=$CARGO_HOME/config.toml",
		Variables: "CARGO_BUILD_ CARGO_NET_ CARGO_HTTP_ CARGO_PROFILE_ CARGO_REGISTRY_ CARGO_REGISTRIES_ CARGO_INCREMENTAL",
		Places:    "targetdir builddir",
	},
	{
		Name: "Go", Signs: "go.mod go.work",
		Files:     ".config/go/env=$GOENV",
		Variables: "GOPROXY GOINSECURE GOVCS GOEXPERIMENT",
		Places:    "gopath gobin gocache gomodcache gotmpdir goauth",
	},
	{Name: "Maven", Signs: "pom.xml", System: "settings.xml", Files: ".m2/settings.xml", Variables: "MAVEN_OPTS MAVEN_ARGS", Places: "localrepository"},
	{
		Name: "Gradle", Signs: "build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
		Files: ".gradle/gradle.properties=$GRADLE_USER_HOME/gradle.properties", Variables: "GRADLE_OPTS",
	},
	{Name: "Ruby", Signs: "Gemfile", System: "gemrc", Files: ".gemrc .bundle/config=$BUNDLE_USER_CONFIG"},
	{Name: "mise", Signs: MiseSigns, Variables: "MISE_ENV",
		Files: ".config/mise/config.toml=$MISE_GLOBAL_CONFIG_FILE=$MISE_CONFIG_DIR/config.toml"},
}

const (
	// FileSettings are the settings whose value is a file that has to come along: certificates, and pip's constraints.
	FileSettings = "cafile caFilePath httpsCaFilePath cert cainfo ssl_verify constraint"

	// SystemSettings are the files outside the home that may have such settings.
	SystemSettings = "/etc/npmrc /etc/pip.conf"
)
