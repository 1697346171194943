//go:build linux

package daily

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// withTool installs a program that prints a file of the home.
func withTool(w *rig.World, name, file string) {
	w.Write("~/bin/"+name, "#!/bin/sh\ncat ~/"+file+"\n")
	w.Write("~/"+file, "mine\n")
	w.AddPath("~/bin")
}

func TestUsedToolIsARequest(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ tool, file, sign, text string }{
		{"acme", ".acme/config", "Makefile", "all:\r\n\t@cd x && A=1 acme deploy\r\n"},
		{"acme", ".acmerc", "package.json", "\ufeff" + `{"scripts": {"a": "npx -y acme"}}`},
		{"tmux", ".tmux.conf", "Makefile", "all:\n\ttmux new\n"},
		{"acme", ".config/acme/config", ".acme.yaml", ""},
		{"acme", ".local/share/acme/db", ".mcp.json", `{"mcpServers": {"a": {"command": "acme"}}}`},
		{"acme", ".acme/config", ".git/hooks/pre-commit", "#!/bin/sh\nsh scripts/check.sh\n"},
		{"acme", ".acme/config", ".git/config", "[merge \"a\"]\ndriver = acme %O\n"},
		{"playwright", ".cache/ms-playwright/chrome", "playwright.config.ts", ""},
		{"puppeteer", ".cache/puppeteer/chrome", "package.json", `{"devDependencies": {"puppeteer": "1"}}`},
		{"kubectl", ".kube/config", "Makefile", "all:\n\t$(KUBECTL) apply\n"},
		{"terraform", ".terraform.d/credentials.tfrc.json", "main.tf", ""},
	} {
		t.Run(c.sign, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			withGit(w)
			withTool(w, c.tool, c.file)
			w.Write("scripts/check.sh", "acme check\n")
			w.Sh(c.tool).Prints("mine")
			w.Box("true").OK().Quiet()
			w.Write(c.sign, c.text)
			w.Box(c.tool).Fails("No such file", "nsbox allow")
			w.Nsbox("allow", "--list").OK().Says("uses "+c.tool, "lacks ~/.")
			w.AcceptWaiting()
			w.Box(c.tool).Prints("mine").Quiet()
		})
	}
}

func TestToolKeepsItsAccount(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	withTool(w, "aws", ".aws/credentials")
	w.Setenv("AWS_PROFILE", "work")
	w.Write("Makefile", "all:\n\taws s3 ls\n")
	const job = "printenv AWS_PROFILE; aws"
	w.Sh(job).Prints("work\nmine")
	w.Box(job).Fails("nsbox allow").Omits("mine")
	w.Nsbox("allow", "--list").OK().Says("may give the box a credential")
	w.AcceptWaiting()
	w.Box(job).Prints("work\nmine").Quiet()
}

func TestTypedToolIsARequest(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	withTool(w, "acme", ".acme/builds/1")
	w.Sh("acme").Prints("mine")
	w.Nsbox("run", "acme").Fails("No such file", "nsbox allow")
	w.AcceptWaiting()
	w.Nsbox("run", "acme").Prints("mine").Quiet()
}

func TestScriptsVariableIsARequest(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Setenv("STAGE", "dev")
	w.Setenv("ACME_TOKEN", rig.Token)
	w.Setenv("XDG_SESSION_TYPE", "tty")
	w.Setenv("UNUSED", "1")
	w.Write("Makefile", "all:\n\techo $(STAGE) $$ACME_TOKEN ${XDG_SESSION_TYPE} $(HOME)\n")
	const job = "echo ${STAGE:-production}"
	w.Sh(job).Prints("dev")
	w.Box(job).Prints("production").Says("nsbox allow")
	w.Nsbox("allow", "--list").OK().Says("Makefile uses $STAGE").Omits("ACME", "XDG", "UNUSED", "$HOME")
	w.AcceptWaiting()
	w.Box(job).Prints("dev").Quiet()
}

// One answer about the user's libraries, editor and shell holds for all projects.
func TestSetUpIsARequest(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("~/libs/a", "library\n")
	w.Setenv("NODE_PATH", ".:"+w.Path("~/libs"))
	w.Write("~/.vimrc", "editor\n")
	w.Setenv("EDITOR", "/usr/bin/vim -f")
	w.Write("~/.nvm/nvm.sh", "nvm() {\n  cat ~/.nvm/alias/default\n}\n")
	w.Write("~/.nvm/alias/default", "manager\n")
	w.Setenv("NVM_DIR", w.Path("~/.nvm"))
	w.Write("~/dotfiles/more", "more() { echo function; }\n")
	w.Write("~/dotfiles/work", "export A=1\n")
	w.Write("~/.bashrc", "export NVM_DIR=~/.nvm\n\\. \"$NVM_DIR/nvm.sh\"\n. ~/dotfiles/more\n. ~/dotfiles/work\n")
	const job, prints = ". ~/.bashrc; cat ${NODE_PATH#*:}/a ~/.vimrc; nvm; more", "library\neditor\nmanager\nfunction"
	w.Sh(job).Prints(prints)
	w.Box("! ls ~/libs ~/.vimrc ~/.nvm ~/dotfiles 2>&- | grep .", "--profile", "claude").OK().Says("nsbox allow")
	w.Nsbox("allow", "--list").OK().Omits("dotfiles/work")
	w.AcceptWaiting()
	w.Box(job, "--profile", "claude", "--project", w.Mkdir("~/other")).Prints(prints).Quiet()
}

func TestMiseNeedsNoShimsOnPath(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("~/.local/share/mise/installs/node/22/bin/node", "#!/bin/sh\necho node\n")
	w.Write("~/.config/mise/tasks/tidy", "#!/bin/sh\necho task\n")
	const job = "~/.local/share/mise/installs/node/22/bin/node; ~/.config/mise/tasks/tidy"
	w.Box(job).Exits(127).Omits("node\n", "nsbox allow")
	w.Write("mise.toml", "")
	w.Box(job).Exits(127).Says("nsbox allow", "node\n")
	w.AcceptWaiting()
	w.Box(job).Prints("node\ntask").Quiet()
}

// This is what fnm use does.
func TestFnmSwitchesVersionsInTheBoxAlone(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	const versions, link = "~/.local/share/fnm/node-versions/", "~/.local/state/fnm_multishells/1_2"
	for _, version := range []string{"v20", "v22"} {
		w.Write(versions+version+"/installation/bin/node", "#!/bin/sh\necho "+version+"\n")
	}
	w.Symlink(w.Path(versions+"v20/installation"), link)
	w.AddPath(link + "/bin")
	w.Setenv("FNM_MULTISHELL_PATH", w.Path(link))
	const job = "node; ln -sfn " + versions + `v22/installation "$FNM_MULTISHELL_PATH"; node`
	w.Box(job).Prints("v20\nv22").Quiet()
	w.Sh(job).Prints("v20\nv22")
}

// Node gives its children a socket for their input.
func TestAnAgentsCommandDoesNotRerunBashrc(t *testing.T) {
	t.Parallel()
	rig.Need(t, "/usr/bin/node")
	w := rig.New(t)
	w.Write("~/.bashrc", "again() { :; }\n")
	const job = `/usr/bin/node -p 'String(child_process.spawnSync("bash", ["-c", "type -t again; echo ran"]).stdout).trim()'`
	w.Sh("env -u SHLVL " + job).Prints("function\nran")
	w.Sh("env SHLVL=1 " + job).Prints("ran")
	w.Sh("env SHLVL=1 nsbox run --profile claude -- " + job).Prints("ran")
}

func TestOptOutsHold(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Setenv("NEXT_TELEMETRY_DISABLED", "1")
	w.Setenv("ANALYTICS_WRITE", rig.Token)
	w.Write("~/.config/go/telemetry/mode", "off 2026-01-02")
	const job = "echo $NEXT_TELEMETRY_DISABLED $ANALYTICS_WRITE; cat ~/.config/go/telemetry/mode"
	w.Sh(job).Prints("1 " + rig.Token + "\noff 2026-01-02")
	w.Box(job).Prints("1\noff 2026-01-02").Quiet()
}

func TestJujutsuKeepsItsAuthor(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.AddTools()
	w.Write("~/.config/jj/config.toml", `user.email = "me@home.test"
[snapshot]
auto-track = "glob:src/**"
[[--scope]]
--when.repositories = ["~/elsewhere"]
[--scope.user]
email = "me@corp.test"
`)
	w.Write("~/.config/jj/conf.d/ui.toml", "ui.editor = \"ed\"\n")
	w.Sh("jj git init --colocate && jj config set --repo user.name Here").OK()
	const job = "for key in user.email user.name snapshot.auto-track ui.editor; do jj config get $key; done"
	const prints = "me@home.test\nHere\nglob:src/**\ned"
	w.Sh(job).Prints(prints)
	w.Box(job).Prints(prints)
}

func TestLivedInHomeAsksOnce(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.LiveIn()
	for _, unused := range strings.Fields("claude npm docker idle") {
		withTool(w, unused, "."+unused+"/file")
	}
	w.Write(".claude/settings.json", "{}")
	makefile := "all:\n\tnpm test; docker build\n# idle\n"
	for i := range 30 {
		withTool(w, fmt.Sprint("tool", i), fmt.Sprint(".config/tool", i, "/config"))
		makefile += fmt.Sprintln("\ttool" + fmt.Sprint(i))
	}
	w.Write("Makefile", makefile)
	w.Write("package.json", "{}")
	first := w.Nsbox("run", "--dry-run").OK().Omits("uses claude", "uses npm", "uses docker", "uses idle")
	if n := strings.Count(first.Stdout+first.Stderr, "would ask"); n == 0 || n > 12 {
		t.Errorf("the first start asks %d questions", n)
	}
	w.Box("true").OK()
	w.AcceptWaiting()
	w.Nsbox("run", "--dry-run").OK().Omits("would ask")
}

func TestDirenvAllow(t *testing.T) {
	t.Parallel()
	rig.Need(t, "direnv")
	w := rig.New(t)
	w.Write(".envrc", "export STAGE=dev\n")
	const job = "direnv exec . printenv STAGE"
	w.Sh("direnv allow; " + job).Prints("dev")
	w.Box(job).Fails("is blocked", "nsbox allow")
	w.AcceptWaiting()
	w.Box(job).Prints("dev")
}

func TestRequiredFilter(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	withGit(w)
	withTool(w, "sops", ".config/sops/age/keys.txt")
	w.Write(".gitattributes", "file filter=sops\n")
	w.Sh("git config --global filter.sops.smudge 'sops -d'; git config --global filter.sops.clean cat; git config --global filter.sops.required true").OK()
	const job = "rm file; git checkout -q file; cat file"
	w.Sh(job).Prints("mine")
	w.Box("true").OK().Says("nsbox allow")
	w.Nsbox("allow", "--list").OK().Says("filter.sops.smudge", "may give the box a credential")
	w.AcceptWaiting()
	w.Box(job).Prints("mine")
}

func TestCredentialHelper(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	withGit(w)
	w.Write("~/.git-credentials", "https://me:s3cr3t@git.corp.test\n")
	w.Sh("git config --global credential.helper store").OK()
	w.Box("true").OK().Quiet()
	const job = "echo url=https://git.corp.test | GIT_TERMINAL_PROMPT=0 git credential fill"
	w.Sh("git remote add origin https://git.corp.test/app; " + job).OK().Says("s3cr3t")
	w.Box(job).Fails("nsbox allow").Omits("s3cr3t")
	w.AcceptWaiting()
	w.Box(job).OK().Says("s3cr3t")
}

func TestWithheldPartsAreRequests(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("~/.gitconfig", "[acme]\ntoken = "+rig.Token+"\n")
	w.Write("~/.bashrc", "export ACME_TOKEN="+rig.Token+"\nif [ -f ~/.bash_aliases ]; then\n . ~/.bash_aliases\nfi\n")
	w.Write("~/.bash_aliases", "mkcd() {\n  mkdir -p \"$1\" && cd \"$1\"\n}\n")
	const function, secrets = ". ~/.bashrc; mkcd /tmp; pwd", ". ~/.bashrc; git config acme.token; printenv ACME_TOKEN"
	w.Sh(function).Prints("/tmp")
	w.Sh(secrets).Prints(rig.Token + "\n" + rig.Token)
	w.Box(function, "--profile", "claude").Prints("/tmp")
	w.Box(secrets, "--profile", "claude").Fails("nsbox allow").Omits(rig.Token)
	w.AcceptWaiting()
	w.Box(secrets, "--profile", "claude", "--project", w.Mkdir("~/other")).Prints(rig.Token + "\n" + rig.Token).Quiet()
}

func TestVariableThatPassesIsNoRequest(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("~/.bashrc", "export ANTHROPIC_API_KEY="+rig.Token+"\n")
	w.Setenv("ANTHROPIC_API_KEY", rig.Token)
	w.Box("cat ~/.bashrc; printenv ANTHROPIC_API_KEY", "--profile", "claude").Prints(rig.Token).Quiet()
}

func TestTerminal(t *testing.T) {
	t.Parallel()
	rig.Need(t, "tic", "tput")
	w := rig.New(t)
	w.Sh(`printf 'mine|my terminal,\n\tcolors#77,\n' | tic -o ~/.terminfo -`).OK()
	const names = "KITTY_WINDOW_ID WT_SESSION WEZTERM_PANE KONSOLE_VERSION TERMINAL_EMULATOR"
	for name := range strings.FieldsSeq(names) {
		w.Setenv(name, "1")
	}
	const job = "tput -T mine colors; printenv " + names + " | xargs"
	w.Sh(job).Prints("77\n1 1 1 1 1")
	w.Box(job).Prints("77\n1 1 1 1 1").Quiet()
}

func TestUserInstalls(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.AddTools()
	w.AddPath(w.Mkdir("~/.local/bin"))
	for _, name := range []string{"hostpip", "hostuv", "boxpip", "boxuv"} {
		w.Sh(`/usr/bin/python3 - ` + name + ` <<'END'
import sys, zipfile
n = sys.argv[1]
with zipfile.ZipFile(n + "-1-py3-none-any.whl", "w") as z:
    z.writestr(n + ".py", "def main(): print(__name__)")
    for file, text in {"METADATA": f"Metadata-Version: 2.1\nName: {n}\nVersion: 1\n", "RECORD": "", "entry_points.txt": f"[console_scripts]\n{n} = {n}:main\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"}.items():
        z.writestr(f"{n}-1.dist-info/{file}", text)
END`).OK()
	}
	const install = `/usr/bin/python3 -m pip install -q --no-index --user --break-system-packages %[1]spip-*.whl
		uv tool install -q --offline -p /usr/bin/python3 ./%[1]suv-*.whl; %[1]spip; %[1]suv`
	w.Sh(fmt.Sprintf(install, "host")).Prints("hostpip\nhostuv")
	w.Box(fmt.Sprintf(install, "box")).Prints("boxpip\nboxuv")
	w.Box("hostpip; hostuv; boxpip; boxuv").Prints("hostpip\nhostuv\nboxpip\nboxuv")
	w.Sh("ls ~/.local/bin").Prints("hostpip\nhostuv")
}

func TestGoBehindALink(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	rig.Cover(t, rig.GoRoot(t), w.Mkdir("~/.local/opt/go"))
	w.Symlink("../opt/go/bin/go", "~/.local/bin/go")
	w.AddPath("~/.local/bin")
	const job = "go list -f {{.Dir}} unsafe"
	w.Sh(job).Prints(w.Path("~/.local/opt/go/src/unsafe"))
	w.Box(job).Prints(w.Path("~/.local/opt/go/src/unsafe"))
}

func TestFolderOfLinks(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Sh("git init -q ~/api; git init -q ~/.password-store; mkdir ~/notes; ln -s ~/api ~/.password-store ~/notes .; touch api/outside").OK()
	w.Box("touch api/inside").Fails("No such file", "nsbox allow")
	w.Nsbox("allow", "--list").OK().Says(w.Path("~/api")).Omits("password", "notes")
	w.AcceptWaiting()
	w.Box("touch api/inside; ls api").Prints("inside\noutside")
}

func TestTrace(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("~/.config/acme/my settings", "one\n")
	w.Write("~/work/sibling/file", "two\n")
	w.Write("~/.aws/credentials", "three\n")
	w.Write("~/untouched", "")
	w.Write(".env", "API_KEY="+rig.Token+"\n")
	const job = `ls ~ ~/.config /etc/passwd ~/nowhere >/dev/null 2>&1; cat ~/.config/acme/"my settings" ../sibling/file; (cat ~/.aws/credentials); grep -c ` + rig.Token + ` .env`
	const prints = "one\ntwo\nthree\n1"
	w.Sh("sh -c '" + job + "'").Prints(prints)
	w.Nsbox("why", "--trace", "sh", "-c", job).Exits(1).Says("it holds credentials")
	var answers []struct{ Subject, Change string }
	rig.Check(t, json.Unmarshal([]byte(w.Nsbox("why", "--json", "--trace", "sh", "-c", job).Stdout), &answers))
	options := ""
	for _, a := range answers {
		options += a.Change + " "
	}
	if len(answers) != 4 {
		t.Errorf("the trace lists %+v", answers)
	}
	w.Sh("nsbox run " + options + "sh -c '" + job + "'").Prints(prints)

	// The box sees the same whether or not the host has a file.
	w.Nsbox("why", "--trace", "sh", "-c", "cat ~/untouched ~/nowhere 2>&1 | cut -d: -f3 | uniq >seen; cat ~/.nsbox-trace-* >>seen").OK().Says("untouched").Omits("nowhere")
	w.Sh("head -2 seen | grep -ac 'No such'; grep -a -c nowhere seen").Prints("1\n1")
	w.Box("ls -A ~").OK().Omits("trace")
	w.Nsbox("why", "--trace").Exits(125).Says("needs a command")
	w.Nsbox("why", "--trace", "true").OK().Says("no path or host")
}
