//go:build linux && compat

package compat

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// A change breaks a script that worked with the second release. CHANGELOG.md has to
// name it, with a step that makes the script work again.
type change struct {
	row    string // words from the first column
	script string // has the word STEP
	want   string // on stdout
	before string // what STEP was, if anything
	step   string // what it becomes
	advice string // the last column's words, if it does not quote the step
}

const (
	configure = `echo 'STEP' >` + userConfig + `; `
	cacheTag  = `'Signature: 8a477f597d28d172789f06886806bc55'`
	acceptAll = `nsbox allow --yes $(nsbox allow --list --json | grep -oP '"id": "\K[^"]+') >&2;`
)

var changes = map[string]change{
	"empty path": {
		row: "refuses an empty path", before: `""`, step: "/", advice: "`/`",
		script: `nsbox bwrap --ro-bind / STEP echo started`, want: "started",
	},
	"doctor's details": {
		row: "by name only", step: "--json",
		script: `nsbox doctor STEP | grep -o 'can gain none'`, want: "can gain none",
	},
	"a fork's branch": {
		row: "remote-tracking branch", step: "git branch nsbox/mine nsbox/mine;", advice: "`git branch nsbox/NAME nsbox/NAME`",
		script: `box 'git commit -qm two --allow-empty' --fork mine; nsbox apply --yes mine >&2; STEP git log -1 --format=%s refs/heads/nsbox/mine`, want: "two",
	},
	"unknown variable of an agent's": {
		row: "may hold a rule", step: "--allow-missing",
		script: `CODEX_DISABLE_NOVELTY=1 nsbox run --profile codex STEP echo started`, want: "started",
	},
	"a company's settings": {
		row: "server-managed settings", step: "--allow-missing",
		script: `mkdir -p ~/.claude; echo '{"model": "opus"}' >~/.claude/remote-settings.json
			ANTHROPIC_API_KEY=dummy nsbox run --profile claude --secret ANTHROPIC_API_KEY STEP echo started`, want: "started",
	},
	"local settings": {
		row: "`settings.local.json`", step: "--reveal settings.local.json",
		script: `mkdir .claude; echo '{"env": {"DB_PASSWORD": "hunter2"}}' >.claude/settings.local.json
			nsbox run STEP grep -o hunter2 .claude/settings.local.json`, want: "hunter2",
	},
	"ignored file in a diff": {
		row: "leave out the files that git ignores", step: ". built", advice: "`nsbox diff . .env`",
		script: `echo built >.git/info/exclude; box 'echo new >built' --snapshot; nsbox diff STEP | grep -x +new`, want: "+new",
	},
	"binary file in a diff": {
		row: "write binary files as git does", before: "patch -R -p1", step: "git apply -R", advice: "`git apply`",
		script: `box 'printf "\0" >binary; echo new >text' --snapshot; nsbox diff | STEP >&2 && test ! -e text && echo applied`, want: "applied",
	},
	"local service": {
		row: "default network", step: `net = "host"`,
		script: configure + `box ': </dev/tcp/127.0.0.1/7000 && echo reached'`, want: "reached",
	},
	"project that asks for the host's network": {
		row: "default network", step: `net = "host"`,
		script: configure + `echo 'net = "host"' >.nsbox.toml; box 'echo started'`, want: "started",
	},
	"proxy variables": {
		row: "proxy variables", step: "--net host",
		script: `HTTPS_PROXY=http://127.0.0.1:7000 nsbox run STEP printenv HTTPS_PROXY`, want: "http://127.0.0.1:7000",
	},
	"grant to one box": {
		row: "saved for the project's later boxes", before: "echo y | nsbox allow", step: "nsbox allow a.example", advice: "`nsbox allow HOST`",
		script: `up --net allow; nsbox exec getent hosts a.example; STEP >&2
			for in in exec 'run --net allow'; do nsbox $in getent hosts a.example >&2; echo $?; done`,
		want: "0\n2",
	},
	"conda's variables": {
		row: "Version managers", step: "--ro ~/miniconda3/envs/ml/etc/conda",
		script: `env=~/miniconda3/envs/ml; mkdir -p $env/{bin,lib,conda-meta,etc/conda/activate.d}; cp ~/.local/bin/bot $env/bin/python
			echo A=b >$env/etc/conda/activate.d/a.sh; CONDA_PREFIX=$env PATH=$env/bin:$PATH nsbox run STEP cat $env/etc/conda/activate.d/a.sh`,
		want: "A=b",
	},
	"logs": {
		row: "recorded in `events/`", before: "network/", step: "events/",
		script: `box 'getent hosts a.example' --net allow; cat ~/.local/state/nsbox/STEP* | grep -om1 a.example | uniq`, want: "a.example",
	},
	"undo --only": {
		row: "`undo --only` is gone", before: "undo --only", step: "revert 1", advice: "nsbox revert ID",
		script: `nsbox bot --do 'echo two >file'; echo later >new; nsbox STEP --yes >&2; cat file new`, want: "one\nlater",
	},
	"drop": {
		row: "`drop` asks unless", step: "--yes", advice: "`nsbox drop --yes NAME`",
		script: `box 'mkdir node_modules; touch node_modules/a' --fork x; nsbox drop STEP x && echo dropped`, want: "dropped",
	},
	"node_modules": {
		row: "Snapshots hold", step: "echo " + cacheTag + " >node_modules/CACHEDIR.TAG;", advice: "`CACHEDIR.TAG`",
		script: `mkdir node_modules; STEP bot --do 'touch new node_modules/a'; nsbox undo --yes >&2; ls node_modules/a`, want: "node_modules/a",
	},
	"file over max-file-size": {
		row: "is read-only in the box", step: "box true --snapshot; " + acceptAll, advice: "`nsbox allow`",
		script: `echo 'max-file-size = "1K"' >` + userConfig + `; seq 1000 >big; STEP box 'echo new >big' --snapshot; tail -1 big`, want: "new",
	},
	"nesting": {
		row: "mount namespaces", step: "--nested",
		script: `nsbox run STEP unshare -rm echo nested`, want: "nested",
	},
	"socket": {
		row: "Unix sockets", step: "--ro ./socket", advice: "Name the socket itself",
		script: `eval "$(ssh-agent -sa "$PWD/socket")" >&2; box 'SSH_AUTH_SOCK=socket ssh-add -l' STEP; kill $SSH_AGENT_PID`,
		want:   "The agent has no identities.",
	},
	"folder as input": {
		row: "standard stream", before: "ls /dev/stdin/ <", step: "--ro ~/data ls", advice: "`--ro`",
		script: `nsbox run STEP ~/data`, want: "file",
	},
	"PROJECT_DIR": {
		row: "`PROJECT_DIR`", step: `--project "$PROJECT_DIR"`,
		script: `export PROJECT_DIR=~/data; nsbox run STEP pwd`, want: "~/data",
	},
	"hidden folder as the project": {
		row: "hidden folder of your home", step: `eval "$(box true 2>&1 | grep -o 'nsbox allow.*')" >&2;`, advice: "paste the `nsbox allow` line",
		script: `mkdir ~/.tool; cd ~/.tool; STEP box pwd`, want: "~/.tool",
	},
	"trust": {
		row: "`nsbox trust`", before: "nsbox trust", step: "nsbox trust --yes",
		script: `echo 'env = "A=b"' >.nsbox.toml; STEP >&2; box 'echo $A'`, want: "b",
	},
	"kept restriction": {
		row: "restriction still holds", step: "nsbox trust --yes",
		script: `echo text >note; echo 'hide = "note"' >.nsbox.toml; box true; : >.nsbox.toml; STEP >&2; box 'cat note'`, want: "text",
	},
	"profile named as a command": {
		row: "the name of a command", before: "apply", step: "mine", advice: "Rename it",
		script: `name=STEP; printf '[profiles.%s]\nfind = "echo"\n' $name >` + userConfig + `; nsbox $name hi`, want: "hi",
	},
	"profile named as a built-in one": {
		row: "no longer replaces the built-in profile", step: "amend = true",
		script: `printf '[profiles.qwen]\nSTEP\nfind = "echo"\n' >` + userConfig + `; nsbox qwen hi | grep -o 'hi$'`, want: "hi",
	},
	"held file": {
		row: "starts by itself", step: acceptAll, advice: "`nsbox allow --yes`",
		script: `bot --do 'echo {} >.mcp.json'; STEP cat .mcp.json`, want: "{}",
	},
	"masked .env": {
		row: "placeholders", step: `reveal = ["*"]`,
		script: configure + `echo API_KEY=s3cr3t >.env; box 'cat .env'`, want: "API_KEY=s3cr3t",
	},
	"hidden .env": {
		row: "empty, not unreadable", before: "test -r", step: "test -s",
		script: `echo A=b >.env; nsbox --hide .env bot --do 'STEP .env || echo hidden'`, want: "hidden",
	},
	"what a hook loads": {
		row: "comes alone", step: "--ro ~/hooks", advice: "--ro FOLDER",
		script: `mkdir ~/.claude ~/hooks; echo '{"statusLine":{"command":"sh ~/hooks/h.sh"}}' >~/.claude/settings.json
			echo '. ~/hooks/lib.sh' >~/hooks/h.sh; echo 'echo ran' >~/hooks/lib.sh; nsbox STEP claude --do 'sh ~/hooks/h.sh'`,
		want: "ran",
	},
	"data on PATH": {
		row: "folder on `PATH`", step: "--ro ~/data", advice: "--ro FOLDER",
		script: `cp ~/.local/bin/bot ~/data; PATH=$PATH:~/data; nsbox run STEP cat ~/data/file`, want: "data",
	},
	"first login": {
		row: "renewal of a login", before: "nsbox claude", step: "claude", advice: "Log in outside the box",
		script: `mkdir ~/.claude; STEP --do 'echo {\"token\":1} >~/.claude/.credentials.json'; cat ~/.claude/.credentials.json`, want: `{"token":1}`,
	},
	"token in settings": {
		row: "Tokens in an agent's settings", step: "nsbox claude >&2; " + acceptAll, advice: "`nsbox allow`",
		script: `echo '{"mcpServers":{"a":{"env":{"TOKEN":"s3cr3t"}}}}' >~/.claude.json; STEP nsbox claude --do 'grep -o s3cr3t ~/.claude.json'`, want: "s3cr3t",
	},
	"git's config": {
		row: "Git's config", step: "--ro ~/.gitconfig",
		script: `git config --global github.token s3cr3t; nsbox run STEP git config github.token`, want: "s3cr3t",
	},
	"token in a repository's config": {
		row: "reads a repository's config", step: "--git rw",
		script: `git init -q; git config github.token s3cr3t; nsbox run STEP git config github.token`, want: "s3cr3t",
	},
	"push setting": {
		row: "steers your push", step: acceptAll, advice: "`nsbox allow`",
		script: `git init -q; box 'git config push.default current'; STEP git config push.default`, want: "current",
	},
	"repository of --rw": {
		row: "whose top you pass with `--rw`", step: "--git rw",
		script: `git init -q ~/data; nsbox run --rw ~/data STEP git -C ~/data config core.pager less; git -C ~/data config core.pager`, want: "less",
	},
	"unknown host key": {
		row: "unknown host key", before: "nsbox run --ssh 127.0.0.1:1", step: "ssh -o BatchMode=yes -p 1 127.0.0.1", advice: "ssh -o BatchMode=yes",
		script: `STEP true || echo refused`, want: "refused",
	},
	"repository that does not sign": {
		row: "`commit.gpgSign=false`", step: "git config --unset commit.gpgSign;", advice: "git config --unset",
		script: sshKey + `git init -q; git config commit.gpgSign false; STEP
			for pair in 'user.name A' 'user.email a@b' 'gpg.format ssh' 'commit.gpgSign true' 'user.signingKey ~/.ssh/id_ed25519'; do git config --global $pair; done
			nsbox run --sign git commit -q --allow-empty -m one; git cat-file commit HEAD | grep -o gpgsig`,
		want: "gpgsig",
	},
	"project through a link": {
		row: "reach through a link", before: "pwd", step: "pwd -P",
		script: `ln -s data ~/link; cd ~/link; box 'STEP'`, want: "~/data",
	},
	"Cursor's chats": {
		row: "this project's chats", step: "--rw ~/.cursor/chats:~/.cursor/chats",
		script: `mkdir -p ~/.cursor/chats/other; nsbox STEP cursor --do 'ls -d ~/.cursor/chats/other'`, want: "/home/agent/.cursor/chats/other",
	},
}

// upgradeStep returns the last column of the row of the changelog whose first has these words.
func upgradeStep(t *testing.T, words string) string {
	changelog, err := os.ReadFile(checkout + "/CHANGELOG.md")
	rig.Check(t, err)
	for line := range strings.Lines(string(changelog)) {
		if what, step, isRow := strings.Cut(line, " | "); isRow && strings.Contains(what, words) {
			return step
		}
	}
	t.Fatalf("CHANGELOG.md has no row about %q", words)
	return ""
}

func TestUpgradeSteps(t *testing.T) {
	t.Parallel()
	rig.Need(t, "ssh-agent", "ssh-add")
	r := laterReleases(t)[0]
	for name, c := range changes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if step, advice := upgradeStep(t, c.row), cmp.Or(c.advice, c.step); !strings.Contains(step, advice) {
				t.Errorf("CHANGELOG.md gives the step %q, without %q", step, advice)
			}
			old := use{script: strings.Replace(c.script, "STEP", c.before, 1)}
			if got, result := old.printed(t, func(w *rig.World) { r.install(w) }); got != c.want {
				t.Fatalf("the release does not print %q: %v", c.want, result)
			}
			if got, result := old.printed(t); got == c.want {
				t.Fatalf("the script still works, so it needs no step: %v", result)
			}
			upgraded := use{script: strings.Replace(c.script, "STEP", c.step, 1)}
			if got, result := upgraded.printed(t); got != c.want {
				t.Fatalf("with the step, this tree does not print %q: %v", c.want, result)
			}
		})
	}
}
