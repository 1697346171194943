//go:build linux

package daily

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestCompileC(t *testing.T) {
	rig.Need(t, "gcc", "make")
	inBothModes(t, "cc make", func(t *testing.T, b box) {
		b.Write("hello.c", "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n")
		b.run("make -s hello; ./hello").Prints("hello").Quiet()
		b.Sh("./hello").Prints("hello")
	})
}

func TestBuildGoTwice(t *testing.T) {
	rig.OnlyFull(t) // it compiles Go's runtime
	t.Parallel()
	w := rig.New(t)
	addTool(w, "go")
	w.Write("go.mod", "module hello\n\ngo 1.21\n")
	w.Write("main.go", "package main\n\nfunc main() { println(\"hello\") }\n")
	const build, compiling = "go build -x -o hello . && ./hello && rm hello", "/compile -o"
	w.Box(build).OK().Says(compiling, "hello\n")
	w.Box(build).OK().Says("hello\n").Omits(compiling)

	// The home, and so the cache, is the same in allowlist mode.
	w.Write("main.go", "package main\n\nfunc main() { println(\"again\") }\n")
	w.Box(build, "--bin", "go").OK().Says(compiling, "again\n").Omits("-p runtime")
	w.Box(build, "--bin", "go").OK().Says("again\n").Omits(compiling)
	if w.Exists("~/.cache/go-build") {
		t.Error("the box wrote the host's cache")
	}

	w.AddPath(w.Mkdir("~/go/bin"))
	w.Box("go install .").OK()
	w.Box("hello").OK().Says("again")
}

func TestPythonVenv(t *testing.T) {
	rig.Need(t, "/usr/bin/python3")
	inBothModes(t, "python3", func(t *testing.T, b box) {
		b.run("python3 -m venv --without-pip .venv").OK()
		b.run(". .venv/bin/activate; python -c 'import ssl, sqlite3, sys; print(sys.path)'").OK().Says(b.Project + "/.venv/lib")
		if rig.Full() { // installing pip takes seconds
			b.run("python3 -m venv .venv; . .venv/bin/activate; pip --version").OK().Says(b.Project + "/.venv/lib")
		}
		b.Sh(". .venv/bin/activate; nsbox run python -c 'import sys; print(sys.prefix)'").Prints(b.Project + "/.venv")
	})
}

func TestNpmScript(t *testing.T) {
	inBothModes(t, "npm", func(t *testing.T, b box) {
		addTool(b.World, "npm")
		b.Write("package.json", `{"scripts": {"build": "tool"}}`)
		b.Write("node_modules/.bin/tool", "#!/usr/bin/env node\nconsole.log(require('os').userInfo().username)\n")
		b.run("npm run -s --no-update-notifier build").Prints(b.User)
	})
}

func TestTimeZone(t *testing.T) {
	inBothModes(t, "", func(t *testing.T, b box) {
		b.run("date -d @0").Prints(b.Sh("printf %s \"$(date -d @0)\"").OK().Stdout)
		b.Setenv("TZ", "Europe/Berlin")
		b.run("date -d @0 +%H%Z").Prints("01CET")
	})
}

// Each install has an agent that is a script, and a node that says where it is.
func TestAgentInstalledInTheHome(t *testing.T) {
	const script = "/lib/node_modules/@anthropic-ai/claude-code/cli.js"
	for name, c := range map[string]struct {
		prefix, node string // where the agent and node are
		path         string
		shims        string // the variable by which shims on PATH find the prefix, and its default
	}{
		"nvm":        {prefix: "~/.nvm/versions/node/v22.1.0"},
		"fnm":        {prefix: "~/.local/share/fnm/node-versions/v22.1.0/installation", path: "~/.local/state/fnm_multishells/1_2"},
		"npm prefix": {prefix: "~/.npm-global", node: "~/.nvm/versions/node/v22.1.0"},
		"mise":       {prefix: "~/.local/share/mise/installs/node/22.1.0"},
		"mise shims": {prefix: "~/.local/share/mise/installs/node/22.1.0", path: "~/.local/share/mise/shims", shims: "${MISE_DATA_DIR:-~/.local/share/mise}/installs/node/22.1.0"},
		"asdf":       {prefix: "~/.asdf/installs/nodejs/22.1.0", path: "~/.asdf/shims", shims: "${ASDF_DATA_DIR:-~/.asdf}/installs/nodejs/22.1.0"},
		"volta":      {prefix: "~/.volta/tools/image/node/22.1.0", path: "~/.volta/bin", shims: "${VOLTA_HOME:-~/.volta}/tools/image/node/22.1.0"},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Need(t, "/usr/bin/node")
			inBothModes(t, "", func(t *testing.T, b box) {
				if c.node == "" {
					c.node = c.prefix
				}
				b.Write(c.node+"/bin/node", "#!/bin/sh\necho own node\nfor f in ~/.npmrc ~/.ssh/id; do cat $f; done 2>/dev/null\ncat \"$(dirname \"$(realpath \"$1\")\")/data\"\n")
				b.Mkdir(c.node + "/include/node")
				b.Mkdir(c.node + "/lib")
				b.Write(c.prefix+script, "#!/usr/bin/env node\n")
				b.Write(c.prefix+script+"/../data", "own data\n")
				b.Symlink(".."+script, c.prefix+"/bin/claude")
				b.Write("~/.npmrc", "token\n")
				b.Write("~/.ssh/id", "key\n")
				switch {
				case c.shims != "":
					for _, program := range []string{"node", "claude"} {
						b.Write(c.path+"/"+program, "#!/usr/bin/env bash\nPATH="+c.shims+"/bin:$PATH exec "+program+` "$@"`+"\n")
					}
					b.AddPath(c.path)
				case c.path != "":
					b.Symlink(b.Path(c.prefix), c.path)
					b.AddPath(c.path + "/bin")
				default:
					b.AddPath(c.node + "/bin")
					b.AddPath(c.prefix + "/bin")
				}
				b.Sh("claude").Prints("own node\ntoken\nkey\nown data")
				b.Nsbox(append(b.options, "claude")...).Prints("own node\nown data").Quiet()
			})
		})
	}
}

func TestToolsOnPath(t *testing.T) {
	rig.Replace(t, "/home")
	inBothModes(t, "cargotool gotool pytool brewtool", func(t *testing.T, b box) {
		const reads = "#!/bin/sh\ncat "
		b.Write("~/.cargo/bin/cargotool", reads+"${RUSTUP_HOME:-~/.rustup}/toolchains/stable/name\n")
		b.Write("~/.rustup/toolchains/stable/name", "cargo\n")
		b.Write("~/.cargo/credentials.toml", "token")
		b.Write("~/go/bin/gotool", "#!/bin/sh\necho go\n")
		b.Write("~/go/src/private", "code")
		b.Write("~/.pyenv/shims/pytool", reads+b.Write("~/.pyenv/versions/3.12/name", "pyenv\n")+"\n")
		const brew = "/home/linuxbrew/.linuxbrew"
		b.Write(brew+"/Cellar/tool/1/bin/brewtool", reads+b.Write(brew+"/Cellar/other/1/name", "brew\n")+"\n")
		b.Write(brew+"/var/db", "rows")
		if !b.Exists(brew + "/bin") {
			b.Symlink("../Cellar/tool/1/bin/brewtool", brew+"/bin/brewtool")
		}
		for _, dir := range []string{"~/.cargo/bin", "~/go/bin", "~/.pyenv/shims", brew + "/bin"} {
			b.AddPath(dir)
		}
		b.run("cargotool; gotool; pytool; brewtool").Prints("cargo\ngo\npyenv\nbrew").Quiet()
		b.unreadable("~/.cargo/credentials.toml", "~/go/src/private", brew+"/var/db")
	})
}

func TestNixStore(t *testing.T) {
	// The host has no /nix to cover, so an outer box plays one that has.
	inBothModes(t, "tool", func(t *testing.T, b box) {
		b.Write("~/nix/store/a-tool/bin/tool", "#!/bin/sh\ncat /nix/store/b-library/name\n")
		b.Write("~/nix/store/b-library/name", "nix\n")
		b.Write("~/nix/var/nix/db", "")
		b.Symlink("/nix/store/a-tool/bin/tool", "~/nix/store/c-profile/bin/tool")
		b.Symlink("/nix/store/c-profile", "~/nix/var/nix/profile")
		outer := []string{"run", "--nested", "--ro", "~/nix:/nix", "bash", "-ec", `ls /nix/var/nix/db; ln -s /nix/var/nix/profile ~/.nix-profile
			PATH=~/.nix-profile/bin:$PATH nsbox run "$@" sh -c 'tool; test ! -e /nix/var/nix/db'`, "-"}
		b.Nsbox(append(outer, b.options...)...).Prints("/nix/var/nix/db\nnix")
	})
}

func TestPathThatWouldShowTooMuch(t *testing.T) {
	inBothModes(t, "", func(t *testing.T, b box) {
		b.Write("~/.ssh/id_rsa", "#!key")
		b.Write("~/notes", "#!mine")
		b.Write("~/work/sibling/file", "")
		b.Symlink(b.Path("~/.ssh"), "bin")
		b.Symlink(b.Path("~/.ssh/id_rsa"), "tools/key")
		b.Symlink(b.Path("~/notes"), "tools/notes")
		mounts := func() string {
			return b.run("cut -d' ' -f5 /proc/self/mountinfo | sort | xargs printf '%s;'").OK().Stdout
		}
		before := mounts()
		b.Setenv("PATH", ".::bin:"+b.Home+":"+b.Home+"/work:"+b.Project+"/bin:"+b.Project+"/tools:/:"+rig.Base+"/bin:/usr/local/bin:/usr/bin:/bin")
		if after := mounts(); after != before {
			t.Errorf("the mounts were\n%s\nand are\n%s", before, after)
		}
		b.unreadable("~/.ssh/id_rsa", "~/notes", "../sibling/file", "bin/id_rsa", "tools/key", "tools/notes")
	})
}
