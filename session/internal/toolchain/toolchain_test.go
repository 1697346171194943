package toolchain

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// fakeHome is a home with a project in "p". In its entries, "path",
// "path -> link" and "path = content", ~ stands for the home.
type fakeHome string

func newHome(t testing.TB, entries ...string) fakeHome {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	h := fakeHome(dir + "/home")
	for _, e := range append(entries, "p/file", ".ssh/id") {
		name, link, isLink := strings.Cut(h.expand("~/"+e), " -> ")
		name, content, _ := strings.Cut(name, " = ")
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o755))
		if isLink {
			err = errors.Join(err, os.Symlink(link, name))
		} else {
			err = errors.Join(err, os.WriteFile(name, []byte(content), 0o755))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func (h fakeHome) expand(s string) string  { return strings.ReplaceAll(s, "~", string(h)) }
func (h fakeHome) shorten(s string) string { return strings.ReplaceAll(s, string(h), "~") }

func (h fakeHome) tools(path string) *Tools {
	env := map[string]string{"PATH": h.expand(path)}
	return New(Host{Home: string(h), Getenv: func(name string) string { return env[name] }, Resolver: hostpath.NewResolver(h.expand("~/p"))})
}

// shown lists the mounts near the home, and the links that lead there. A ? marks a request.
func (h fakeHome) shown(t *testing.T, tools *Tools) string {
	var lines []string
	for _, m := range tools.Mounts(nil) {
		if !strings.Contains(m.Target+m.Source, filepath.Dir(string(h))) {
			continue
		}
		if m.Writable || m.Reason == "" || m.Kind == mounts.KindBind && !m.NoFollow {
			t.Errorf("unsafe or unexplained: %+v", m)
		}
		suffix := map[mounts.Kind]string{mounts.KindSymlink: "->" + m.Source, mounts.KindHidden: "(hidden)", mounts.KindTmpfs: "(empty)", mounts.KindFile: "(" + m.Data + ")"}
		lines = append(lines, h.shorten(m.Target+suffix[m.Kind]))
	}
	slices.Sort(lines)
	for _, folder := range tools.Partials() {
		if folder.Ask {
			lines = append(lines, "?"+h.shorten(folder.Dir))
		}
	}
	return strings.Join(lines, " ")
}

func TestShowPath(t *testing.T) {
	for _, c := range []struct {
		name, path, want, env string
		tree                  []string
	}{
		{"nvm", "~/.nvm/v20/bin", "~/.nvm/v20 ~/.nvm/v20/etc/npmrc()", "PATH=~/.nvm/v20/bin:/usr/bin",
			[]string{".nvm/v20/bin/node", ".nvm/v20/lib/x", ".nvm/v20/include/node/x", ".nvm/v20/etc/npmrc = //r/:_authToken=x"}},
		{"fnm", "~/shells/1/bin", "~/fnm/v20", "PATH=~/fnm/v20/bin:/usr/bin",
			[]string{"shells/1 -> ~/fnm/v20", "fnm/v20/bin/node", "fnm/v20/lib/x", "fnm/v20/include/node/x", "fnm/v20/etc/npmrc = fund=false"}},
		{"npm prefix", "/usr/bin:~/npm/bin:~/none:~/npm/bin/", "~/npm/bin ~/npm/lib", "PATH=/usr/bin:~/npm/bin",
			[]string{"npm/bin/a -> ../lib/node_modules/a/a", "npm/lib/node_modules/a/a", "npm/etc/npmrc = _auth=x"}},
		{"cargo and go", "~/.cargo/bin:~/go/bin", "~/.cargo/bin ~/.rustup/settings.toml ~/.rustup/toolchains ~/go/bin",
			"PATH=~/.cargo/bin:~/go/bin:/usr/bin:~/.local/nsbox/bin CARGO_INSTALL_ROOT=~/.local/nsbox RUSTUP_HOME=~/.rustup GOBIN=~/.local/nsbox/bin",
			[]string{".cargo/bin/cargo", ".cargo/credentials.toml", ".rustup/toolchains/x", ".rustup/settings.toml", "go/bin/x", "go/src/x"}},
		{"pyenv moved by a link", "~/.pyenv/shims", "~/.pyenv->disk/py ~/disk/py/shims", "PATH=~/disk/py/shims:/usr/bin PYENV_ROOT=~/disk/py",
			[]string{".pyenv -> disk/py", "disk/py/shims/python", "disk/py/pip.conf"}},
		{"mise", "~/.local/share/mise/shims", "~/.local/share/mise/installs ~/.local/share/mise/installs/node/20/etc/npmrc() ~/.local/share/mise/shims ~/.tool-versions", "",
			[]string{".local/share/mise/shims/x", ".local/share/mise/installs/node/20/etc/npmrc = _password=x", ".tool-versions = node 20", ".config/mise/config.toml = [env]"}},
		{"conda", "~/conda/condabin", "~/conda ~/conda/.condarc(- https://h)", "",
			[]string{"conda/condabin/conda", "conda/lib/x", "conda/conda-meta/x", "conda/.condarc = - https://u:p@h"}},
		{"a project that looks like a JDK", "~/app/bin", "~/app/bin ?~/app/lib", "", []string{"app/bin/x", "app/lib/modules/x", "app/boot/x", "app/notes"}},
		{"an unpacked tool", "~/app/bin", "~/app/bin ~/app/lib", "", []string{"app/bin/x", "app/lib/x.jar", "app/init.d/token"}},
		{"a checkout", "~/bin", "~/app/bin/x ~/bin ?~/app/lib", "", []string{"bin/x -> ~/app/bin/x", "app/bin/x", "app/lib/x.so", "app/.git/HEAD"}},
		{"secrets beside scripts", "~/bin", "~/bin(empty) ~/bin/a ~/bin/b.py ~/bin/c->a ~/bin/common.sh", "PATH=~/bin:/usr/bin",
			[]string{"bin/a", "bin/b.py = #!/bin/sh", "bin/c -> a", "bin/common.sh = f() { :; }", "bin/.env", "bin/id_rsa", "bin/a.pem", "bin/notes.txt", "bin/token = #!/bin/sh\nexport A_KEY=x"}},
		{"a wrapper that sets a key", "~/bin", "~/bin(empty) ~/bin/a ?~/bin", "", []string{"bin/a", "bin/ask = #!/bin/sh\nexport A_KEY=Zx81kQ0pLm4Tq9Vb27"}},
		{"code that may be needed", "~/bin", "~/bin(empty) ~/bin/a ?~/bin", "", []string{"bin/a", "bin/lib/x", "bin/set.sh = export TOKEN=x"}},
		{"conda's environments", "~/conda/bin", "~/conda ~/conda/envs/a/conda-meta/state({}) ~/conda/envs/a/etc/conda(empty) ~/conda/envs/a/notes() " +
			"~/conda/envs/a/pip.conf() ~/conda/pkgs(empty)", "",
			[]string{"conda/bin/conda", "conda/conda-meta/x", "conda/pkgs/urls.txt", "conda/etc/profile.d/conda.sh", "conda/envs/a/lib/x", "conda/envs/a/notes",
				"conda/envs/a/conda-meta/state = x", "conda/envs/a/etc/conda/activate.d/a.sh", "conda/envs/a/pip.conf = password=x"}},
		{"an environment in a project", "~/app/bin", "~/app/bin ~/app/lib ~/app/pyvenv.cfg", "", []string{"app/bin/x", "app/lib/x", "app/pyvenv.cfg", "app/.env"}},
		{"a login beside bin", "~/.fly/bin", "~/.fly/bin", "", []string{".fly/bin/fly", ".fly/config.yml"}},
		{"local", "~/.local/bin", "~/.local/bin ~/.local/share/claude/versions ~/.local/share/pipx/venvs/a ~/dotfiles/s ~/uv/3.12/bin/python3 ~/uv/3.12/lib", "",
			[]string{".local/bin/claude -> ~/.local/share/claude/versions/1", ".local/share/claude/versions/1",
				".local/bin/a -> ../share/pipx/venvs/a/bin/a", ".local/share/pipx/venvs/a/bin/a", ".local/share/pipx/venvs/a/lib/x",
				".local/share/pipx/venvs/a/pyvenv.cfg", ".local/share/pipx/venvs/a/bin/python -> ~/uv/3.12/bin/python3", "uv/3.12/bin/python3", "uv/3.12/lib/x",
				".local/bin/s -> ~/dotfiles/s", "dotfiles/s", "dotfiles/netrc", ".local/bin/folder -> ~/dotfiles", ".local/bin/gone -> none",
				".local/bin/k -> ../share/keyrings/k", ".local/share/keyrings/k", ".local/bin/id -> ~/.ssh/id", ".local/bin/p -> ~/p/file"}},
		{"nothing more", ".::bin:~:~/..:/:/tmp:/run:~/.ssh:~/keys:~/.config:~/.local/share:~/Documents:~/p/out:~/p/bin:~/.cargo/bin", "", "PATH=~/p/bin:/usr/bin",
			[]string{"keys -> .ssh", ".config/x", ".local/share/x", "Documents/x", "p/out -> ~/tools", "tools/x", "p/bin/x -> ~/tools/x", ".cargo -> p/out"}},
		{"a link that the user made", "~/out", "~/tools", "", []string{"out -> ~/tools", "tools/x"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newHome(t, c.tree...)
			tools := h.tools(c.path)
			tools.ShowPath()
			if got := h.shown(t, tools); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			if got := h.shorten(strings.Join(tools.Env(), " ")); c.env != "" && got != c.env {
				t.Errorf("got  %s\nwant %s", got, c.env)
			}
		})
	}
}

// agentTree has an agent in an npm prefix, whose node is one of fnm's.
var agentTree = []string{
	"npm/bin/agent -> ../lib/node_modules/@a/agent/cli.js", "npm/bin/other",
	"npm/lib/node_modules/@a/agent/cli.js = #!/usr/bin/env -S node -x", "npm/lib/node_modules/@a/agent-linux/agent",
	"shells/1 -> ~/v20", "v20/bin/node = #!/bin/sh\necho node \"$1\"", "v20/lib/x", "v20/include/node/x",
	"p/bin/agent = #!/bin/sh", "p/bin/node = #!/bin/sh",
}

const agentPath = "~/p/bin:~/npm/bin:~/shells/1/bin:/usr/bin"

func TestFind(t *testing.T) {
	h := newHome(t, agentTree...)
	tools := h.tools(agentPath)
	tools.ShowPath()
	path, err := tools.Find("agent")
	if got := h.shown(t, tools); err != nil || h.shorten(path) != "~/npm/bin/agent" || got != "~/npm/bin ~/npm/lib ~/v20" {
		t.Errorf("%s, %v, %s", path, err, got)
	}

	tools = h.tools(agentPath)
	if _, err := tools.Allow("node"); err != nil {
		t.Fatal(err)
	}
	path, err = tools.Find("agent")
	want := "/usr/bin/node->~/v20/bin/node ~/npm/lib/node_modules ~/v20/bin/node ~/v20/include ~/v20/lib"
	if got := h.shown(t, tools); err != nil || h.shorten(path) != "~/npm/lib/node_modules/@a/agent/cli.js" || got != want {
		t.Errorf("allowlist mode: %s, %v, %s", path, err, got)
	}
}

func TestFindSaysWhatIsMissing(t *testing.T) {
	binary, err := os.ReadFile("/usr/bin/env")
	in, err2 := allowlist.ReadInterpreter("/usr/bin/env")
	if err != nil || err2 != nil || !in.Loader {
		t.Fatalf("env is not a dynamic binary: %v, %v", err, err2)
	}
	h := newHome(t, "bin/script = #!/usr/bin/env nonode", "bin/dos = #!/bin/sh\r\n", "bin/loop = #!~/bin/loop", "p/agent", "bin/linked -> ~/p/agent")
	binary = bytes.Replace(binary, []byte(in.Path), []byte("/non"+in.Path[4:]), 1)
	if err := os.WriteFile(h.expand("~/bin/foreign"), binary, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"none": "cannot find none", "script": `interpreter "nonode"`, "dos": "carriage return", "foreign": `ELF loader "/non`,
		"agent": "a box can write", "linked": "a box can write", "loop": "circle", "./agent": "does not name",
	} {
		_, err := h.tools("~/p:~/bin").Find(name)
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, fs.ErrNotExist) == (name == "loop" || name == "./agent") {
			t.Errorf("%s: %v; want %q", name, err, want)
		}
	}
}

func TestAllowFromPath(t *testing.T) {
	h := newHome(t, ".cargo/bin/tool", ".cargo/bin/other", ".rustup/toolchains/x", "bin/orphan = #!/opt/none", "p/planted")
	tools := h.tools("~/p:~/.cargo/bin:~/bin")
	failed, err := tools.Allow("ls", "tool", "orphan", "none", "planted")
	if err != nil || len(failed) != 3 || failed["orphan"].Name != "/opt/none" || failed["none"] == nil || failed["planted"].Refused == "" {
		t.Fatalf("%v, %v", failed, err)
	}
	if got := h.shown(t, tools); got != "/usr/bin/tool->~/.cargo/bin/tool ~/.cargo/bin/tool ~/bin/orphan" {
		t.Error(got)
	}
	if exec := tools.Executables(); !slices.Contains(exec, "/usr/bin/ls") || !slices.Contains(exec, h.expand("~/.cargo/bin/tool")) {
		t.Error(exec)
	}
	if _, err := tools.Allow("bin/orphan"); err == nil {
		t.Error("accepted a name with a slash")
	}
}

func BenchmarkShowPath(b *testing.B) {
	tree := []string{".cargo/bin/x", ".rustup/toolchains/x", "go/bin/x", ".pyenv/shims/x", ".pyenv/bin/x", ".bun/bin/x", ".deno/bin/x",
		"nvm/bin/x", "nvm/lib/x", "nvm/include/node/x", ".local/bin/claude -> ../share/claude/versions/1", ".local/share/claude/versions/1"}
	path := "~/.cargo/bin:~/go/bin:~/.pyenv/shims:~/.pyenv/bin:~/.bun/bin:~/.deno/bin:~/nvm/bin:~/.local/bin:~/big/bin:" +
		"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/games:/usr/local/games:/snap/bin"
	for i := range 3000 {
		tree = append(tree, fmt.Sprint("big/bin/program", i))
	}
	for i := range 6 {
		tree = append(tree, fmt.Sprintf("tool%d/bin/x", i))
		path += fmt.Sprintf(":~/tool%d/bin:~/gone%d/bin", i, i)
	}
	h := newHome(b, tree...)
	for b.Loop() {
		tools := h.tools(path)
		tools.ShowPath()
		tools.Mounts(nil)
		tools.Env()
	}
}

// Containers give a user without a home the root as one.
func TestRootAsHomeShowsNoPrivateFolder(t *testing.T) {
	tools := New(Host{Home: "/", Resolver: hostpath.NewResolver(), Getenv: func(name string) string {
		return map[string]string{"PATH": "/proc/sys:/dev/pts"}[name]
	}})
	tools.ShowPath()
	if got := tools.Env()[0]; got != "PATH=/usr/bin" {
		t.Error(got)
	}
}

// What is in a comment names no server, whatever comes before it.
func FuzzRegistries(f *testing.F) {
	f.Add("[[index]]\r\nurl = 'http://a'\n<!-- x --><url>http://b</url>\nchannels:\n - http://c")
	f.Fuzz(func(t *testing.T, text string) {
		if urls := Registries(text + "\n# registry=http://comment.test"); slices.Contains(urls, "http://comment.test") && !strings.Contains(text, "comment") {
			t.Fatalf("%q gives %q", text, urls)
		}
	})
}

// A key is left out wherever its line stands.
func FuzzExportedSecrets(f *testing.F) {
	f.Add("if true; then\r\n  export PATH=\"/a:$PATH\" B=\nfi")
	f.Fuzz(func(t *testing.T, script string) {
		if clean := withoutExportedSecrets(script + "\n\texport API_KEY='the-key'\r\n"); strings.Count(clean, "the-key") > strings.Count(script, "the-key") {
			t.Fatalf("%q gives %q", script, clean)
		}
	})
}

func FuzzLogins(f *testing.F) {
	const npmrc = "\ufeffregistry=http://a.test/\r\n//a.test/:_auth=YTpi\r\n //b.test/x/:_authToken = \"${T}\"\n\n//c.test/:username=a\n//c.test/:_password=Yg==\n"
	getenv := func(string) string { return "token" }
	var got []string
	for _, login := range Logins(npmrc+"index-url=https://a:b@d.test/simple\n", getenv) {
		got = append(got, login.URL.String()+" "+login.Authorization)
	}
	want := []string{"https://d.test Basic YTpi", "http://a.test/ Basic YTpi", "https://b.test/x/ Bearer token", "https://c.test/ Basic YTpi"}
	if !slices.Equal(got, want) {
		f.Fatalf("got %q", got)
	}
	f.Add(npmrc)
	f.Fuzz(func(t *testing.T, text string) {
		for _, login := range Logins(text, getenv) {
			if login.URL.User != nil || login.URL.Scheme == "http" && !strings.Contains(strings.ToLower(text), "http://") {
				t.Errorf("%q gives %v", text, login.URL)
			}
		}
	})
}
