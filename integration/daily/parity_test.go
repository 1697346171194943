//go:build linux

package daily

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const (
	venvOfUv = "uv venv -q -p " + rig.ManagedPython + `/bin/python3
		printf '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\n' >pyproject.toml; uv sync -q; touch .venv/mine`
	pnpmAdded = "echo {} >package.json; pnpm add -s @corp/open"
	pnpmAdds  = "pnpm add -s @corp/second; pnpm install -s; ls node_modules/@corp; ls -A"
)

// Each job runs outside and in a box, in a new lived-in home.
var jobs = []struct {
	name, needs string
	before      string // runs outside
	path        string // goes on PATH after that
	job, prints string
	differs     string // what the job says in a box, where nsbox has to name the option that mends it
}{
	{name: "npm", needs: "npm", before: "echo {} >package.json",
		job: "npm install -s @corp/open; ls . node_modules/@corp | xargs", prints: ".: node_modules package-lock.json package.json node_modules/@corp: open"},
	{name: "npm with a login", needs: "npm", before: "echo {} >package.json",
		job: "npm install @corp/locked >&2; ls node_modules/@corp", prints: "locked", differs: "E401"},
	{name: "pnpm", before: pnpmAdded, job: pnpmAdds, prints: "open\nsecond\nnode_modules\npackage.json\npnpm-lock.yaml"},
	{name: "pnpm with its home on PATH", before: pnpmAdded, path: "~/.local/share/pnpm", job: pnpmAdds, prints: "open\nsecond\nnode_modules\npackage.json\npnpm-lock.yaml"},
	{name: "pip", before: "touch requirements.txt", job: "/usr/bin/python3 -m pip install -q -t lib corp-open; PYTHONPATH=lib /usr/bin/python3 -m corp_open", prints: "corp_open"},
	{name: "uv", before: venvOfUv, job: "uv add -q corp-open; uv run -q python -m corp_open; ls .venv/mine", prints: "corp_open\n.venv/mine"},
	{name: "uv in a subfolder", before: "mkdir api; cd api; " + venvOfUv, job: "cd api; uv run -q python -c 'import ssl'; ls .venv/mine", prints: ".venv/mine"},
	{name: "a Python of pyenv's, which is not on PATH",
		before: "mkdir -p ~/.pyenv/versions; cp -a " + rig.ManagedPython + "/ ~/.pyenv/versions/3; ~/.pyenv/versions/3/bin/python3 -m venv --without-pip .venv",
		job:    ".venv/bin/python -c 'import json; print(1)'", prints: "1"},
	{name: "a Python of the user's own",
		before: "cp -a " + rig.ManagedPython + "/ ~/python; ~/python/bin/python3 -m venv --without-pip .venv",
		job:    "test -x .venv/bin/python || cat .venv/bin/python; .venv/bin/python -c 'import json; print(1)'", prints: "1", differs: "No such file"},
	{name: "mise", before: `printf '[env]\nSTAGE = "dev"\n' >mise.toml; mise trust`, job: "mise exec -- printenv STAGE; mise settings get jobs", prints: "dev\n3"},
	{name: "go", needs: "go", job: "go env GOPRIVATE GOFLAGS", prints: "corp.test\n-trimpath"},
	{name: "git", needs: "git", before: "git init -q", job: "git who", prints: "a@corp.test"},
}

func TestSameOrSaid(t *testing.T) {
	t.Parallel()
	for _, c := range jobs {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			user := func() *rig.World {
				w := rig.New(t)
				w.LiveIn()
				w.AddTools()
				if c.needs != "" {
					addTool(w, c.needs)
				}
				w.Sh(c.before).OK()
				if c.path != "" {
					w.AddPath(c.path)
				}
				return w
			}
			user().Sh(c.job).Prints(c.prints)

			w := user()
			w.Box("grep -rsl --exclude-dir=tools --exclude-dir=work " + rig.Token + " ~ || true; env | grep " + rig.Token + " || true").Prints("")
			var options []string
			if c.differs != "" {
				if start := w.Box(c.job).Fails(c.differs); !strings.Contains(start.Stderr, ", add --") {
					start.Says("to decide, run: nsbox allow")
					w.AcceptWaiting()
				} else {
					options = pasted(t, start)
				}
			}
			w.Box(c.job, options...).Prints(c.prints)
		})
	}
}

func TestMiseDoesNotTrustMoreInABox(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.AddTools()
	w.Write("mise.toml", "[env]\nSTAGE = 'dev'\n")
	w.Sh("mise env").Fails("not trusted")
	w.Box("mise env").Fails("not trusted")
}

func TestWhyAdvisesTheInstall(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.LiveIn()
	w.Sh("cp -a " + rig.ManagedPython + "/ ~/python; ~/python/bin/python3 -m venv --without-pip env").OK()
	_, advice, _ := strings.Cut(w.Nsbox("why", "env/bin/python").OK().Says("--ro ").Stdout, "--ro ")
	install := strings.Fields(advice)[0]
	w.Box("env/bin/python -c 'import sys; print(sys.base_prefix)'", "--ro", install).Prints(w.Path("~/python"))
}

func TestProjectChoosesNoFolder(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("pnpm-lock.yaml", "")
	w.Write("node_modules/playwright/x", "")
	w.Mkdir("~/.pyenv/versions")
	w.Symlink(w.Path("~/.ssh"), "~/.pyenv/versions/keys")
	for _, dir := range []string{"~/.ssh", "~/private", "~/.pyenv/../private", "~/.pyenv/versions/keys"} {
		dir = w.Home + dir[1:]
		w.Write(w.Path("~/.ssh/bin/python3"), "#!"+rig.Token)
		w.Write(w.Path("~/private/bin/python3"), "#!"+rig.Token)
		w.Write(".venv/pyvenv.cfg", "home = "+dir+"/bin\n")
		w.Write("node_modules/.modules.yaml", "storeDir: "+dir+"/bin\n")
		w.Sh("rm -f .venv/bin; ln -s " + dir + "/bin .venv/bin; cat .venv/bin/python3").Prints("#!" + rig.Token)
		w.Box("cat .venv/bin/python3 ~/.ssh/bin/* ~/private/bin/*").Fails("No such file").Omits(rig.Token, "--ro "+w.Path("~/.ssh"), "--ro "+w.Path("~/.pyenv"))
	}
}

func TestPlaywrightBrowsers(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("~/.cache/ms-playwright/chromium-1200/INSTALLATION_COMPLETE", "")
	w.Write("~/.cache/ms-playwright/mcp-chrome-profile/Cookies", rig.Token)
	const list = "mkdir -p ~/.cache/ms-playwright/.links; cd ~/.cache/ms-playwright; find . -type f"
	w.Box(list).Prints("")
	w.Mkdir("node_modules/playwright-core")
	w.Box(list).Prints("./chromium-1200/INSTALLATION_COMPLETE").Quiet()
	w.Box("ls $PLAYWRIGHT_BROWSERS_PATH", "--profile", "cursor").Prints("chromium-1200")
}

func TestGoModulesOfTheHost(t *testing.T) {
	t.Parallel()
	rig.Need(t, "python3")
	for name, c := range map[string]struct{ private, option string }{
		"a request": {}, "a private module": {private: "corp.test/Lib"}, "the whole cache": {option: "~/go/pkg/mod"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			addTool(w, "go")
			w.Write("go.mod", "module app\n\ngo 1.21\n\nrequire corp.test/Lib v1.0.0\n")
			w.Write("main.go", "package main\n\nimport _ \"corp.test/Lib\"\n")
			for module, dir := range map[string]string{"corp.test/Lib": "~/proxy/corp.test/!lib/@v/", "corp.test/new": "proxy/corp.test/new/@v/"} {
				w.Write(dir+"v1.0.0.mod", "module "+module+"\n")
				w.Write(dir+"v1.0.0.info", `{"Version":"v1.0.0"}`)
				w.Sh(`/usr/bin/python3 -c 'import zipfile; zipfile.ZipFile("` + w.Path(dir+"v1.0.0.zip") + `", "w").writestr("` + module + `@v1.0.0/lib.go", "package lib")'`).OK()
			}
			w.Setenv("GONOSUMDB", "corp.test")
			w.Sh("GOPROXY=file://$HOME/proxy go mod tidy").OK()
			w.Box("true").OK().Quiet()
			w.Setenv("GOPROXY", "file://"+w.Path("proxy"))
			w.Setenv("GOPRIVATE", c.private)
			w.Sh("go list corp.test/Lib").Prints("corp.test/Lib")

			options := []string{"--net", "none"}
			w.Box("go list corp.test/Lib", options...).Fails("corp.test/Lib", "nsbox allow")
			if c.option == "" {
				w.AcceptWaiting()
			} else {
				options = append(options, "--ro", c.option)
			}
			w.Box("go list corp.test/Lib; go get corp.test/new@v1.0.0; go list corp.test/new", options...).Prints("corp.test/Lib\ncorp.test/new").Omits("nsbox:")
			if w.Exists("~/go/pkg/mod/corp.test/new@v1.0.0") {
				t.Error("the box wrote the host's cache")
			}
		})
	}
}
