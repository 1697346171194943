package settings

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
)

// In the samples, each secret is one of these.
var secrets = []string{"swordfish", "ghp_R4nd0mT0k3nOfGitHub", "123e4567-e89b-12d3-a456-426614174000"}

func check(t *testing.T, c Copy, kept ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(c.Text+strings.Join(c.Withheld, " "), secret) {
			t.Errorf("%s is in %+v", secret, c)
		}
	}
	for _, part := range kept {
		if !strings.Contains(c.Text, part) {
			t.Errorf("%s is missing from\n%s", part, c.Text)
		}
	}
}

const bashrc = `# db: swordfish
export GITHUB_TOKEN=swordfish EDITOR=vim
export OTHER="ghp_R4nd0mT0k3nOfGitHub"
DB=postgres://me:swordfish@localhost/app
export PATH="$HOME/bin:$PATH"
export TOKEN_FOR_CI=swordfish NAMED=my-swordfish SHOWN="$(echo swordfish)"
list=(a ghp_R4nd0mT0k3nOfGitHub)
alias ll='ls -l' # swordfish was here: yes
alias pw='pwd'
alias db='mysql -u root -pswordfish'
alias api='curl -H "Authorization: Bearer swordfish" x'
alias web='curl -u me:swordfish x'
alias go1='API_KEY=swordfish run'
alias hop='sshpass -p swordfish ssh x'
alias me='curl -H "Authorization: Bearer $GITHUB_TOKEN" x'
echo swordfish | docker login --password-stdin
mkcd() {
	# old: swordfish
	mkdir -p "$1" && cd "$1"
}
deploy() { upload --password swordfish; }
note() { cat <<END
ghp_R4nd0mT0k3nOfGitHub
END
}
if [ -n "$BASH" ]; then export PASS=swordfish; alias in_if=true; elif login swordfish --token swordfish; then :; else x swordfish; fi
[ -d / ] && export SECRET=swordfish
for f in ~/.d/*; do . "$f"; done
. ~/missing
case $- in *i*) ;; *) alias in_case=true; KEY=swordfish;; esac
`

func TestShell(t *testing.T) {
	for _, text := range []string{bashrc, "\ufeff" + strings.ReplaceAll(bashrc, "\n", "\r\n"), bashrc + "if then swordfish"} {
		c := Shell(".bashrc", text)
		check(t, c)
		out, err := exec.Command("bash", "-c", c.Text+"\nalias; declare -F; echo $EDITOR").CombinedOutput()
		const want = "alias in_case='true'\nalias in_if='true'\nalias ll='ls -l'\nalias me='curl -H \"Authorization: Bearer $GITHUB_TOKEN\" x'\nalias pw='pwd'\ndeclare -f mkcd\nvim\n"
		if err != nil || string(out) != want || !slices.Contains(c.Withheld, "$GITHUB_TOKEN") {
			t.Errorf("got %v, %s from %+v", err, out, c)
		}
	}
	check(t, Shell(".zshrc", "setopt autocd\nalias -g G='| grep'\nf() { print ${(U)1} }\nexport A_TOKEN=swordfish\n"), "setopt", "alias -g G", "${(U)1}")
	check(t, Shell(".bashrc", strings.Repeat("(", 1<<20)))
}

const gitConfig = `[user]
	name = A "Q" B ; swordfish: yes
	signingKey = 3AA5C34371567BD2
[github]
	user = me
	token = swordfish
[http "https://h.test"]
	extraHeader = X: swordfish
	sslVerify = false
[sendemail]
	smtpPass = swordfish
[url "https://me:swordfish@h.test/"]
	insteadOf = gh:
[url "git@h.test:"]
	insteadOf = https://h.test/
	pushInsteadOf = https://ghp_R4nd0mT0k3nOfGitHub@h.test/
[url "https://swordfish@empty.test/"]
[mine]
	db = swordfish
[credential]
	helper = "!f() { echo password=swordfish; }; f"
	helper = !gh auth git-credential
[alias]
	lg = log --graph --pretty=format:'%Cred%h%Creset -%C(yellow)%d%Creset %s %Cgreen(%cr)' --abbrev-commit
	key = diff --exit-code HEAD
	pr = !curl -H 'Authorization: token swordfish' x
[filter "lfs"]
	clean = git-lfs clean -- %f
	required
`

func TestGit(t *testing.T) {
	c := Git(gitConfig)
	check(t, c, `"A Q B"`, "3AA5C34371567BD2", `user = "me"`, "sslverify", `[url "https://h.test/"]`, `[url "git@h.test:"]`,
		"gh auth git-credential", "%Cgreen(%cr)", "--exit-code", "git-lfs clean -- %f", "\trequired\n")
	if again := Git(c.Text); again.Text != c.Text || again.Withheld != nil || !slices.Contains(c.Withheld, "github.token") {
		t.Errorf("%+v became %+v", c, again)
	}
	check(t, Git("[broken\ntoken = swordfish"))
}

func rules(allowed ...string) Rules {
	return Rules{
		Own: [][]string{{"provider"}}, ByFolder: [][]string{{"projects"}, {"trusted"}}, Project: []string{"/home/me/app"}, Keys: []string{"OWN_*"},
		Allowed: func(name string) bool { return slices.Contains(allowed, name) },
	}
}

const agentJSON = `// old token: swordfish
{"env": {"OWN_KEY": "own", "GITHUB_TOKEN": "swordfish", "DEBUG": "1", "DB_PIN": 1234},
"provider": {"apiKey": "mine"}, "newKey": "swordfish", "other": ["ghp_R4nd0mT0k3nOfGitHub"],
"permissions": {"deny": ["Bash(x --token abc)"], "allow": ["Bash(ls:*)", "Bash(API_KEY=swordfish run)"]},
"mcpServers": {
	"a": {"command": "npx", "args": ["-y", "@scope/server@1.2.3", "--api-key", "swordfish", "postgres://me:swordfish@localhost/db"], "env": {"T": "${T}", "OWN_KEY": "swordfish"}},
	"b": {"url": "https://h.test/123e4567-e89b-12d3-a456-426614174000/mcp", "headers": {"Authorization": "Bearer swordfish"}},
	"c": {"url": "https://h.test/mcp", "headers": {"Authorization": "Bearer ${C}"},},
},
"trusted": ["/home/me", "/home/me/swordfish"],
"projects": {"/home/me/app": {"token": "projects"}, "/home/me/app2": {"a": "swordfish"}, "/home/me": {"hasTrust": true, "last": "swordfish"}}}`

func TestAgentsFiles(t *testing.T) {
	c := rules().Filter("a.json", agentJSON)
	check(t, c, `"own"`, `"DEBUG":"1"`, `"mine"`, "--token abc", "Bash(ls:*)", "server@1.2.3", "${T}", "Bearer ${C}", "https://h.test/mcp",
		`["/home/me"]`, `"projects"}`, `{"hasTrust":true}`)
	want := []string{"env.GITHUB_TOKEN", "env.DB_PIN", "newKey", "other", "mcpServers.a", "mcpServers.b"}
	if !slices.Equal(c.Withheld, want) || !json.Valid([]byte(c.Text)) {
		t.Errorf("got %+v", c)
	}
	if c = rules("mcpServers.b").Filter("a.json", agentJSON); strings.Count(c.Text, "swordfish") != 1 || !strings.Contains(c.Text, secrets[2]) {
		t.Errorf("a yes gave %s", c.Text)
	}

	state := rules()
	state.State = true
	check(t, state.Filter("a.json", `{"theme": "dark", "n": 3, "history": [{"display": "ask swordfish"}], "new": {"/swordfish": {"a": "b c"}}}`), `{"theme":"dark","n":3}`)
	check(t, state.Filter("a.json", `{"history": "cut short, swordfish`))
	check(t, rules().Filter("a.toml", "# key = 'swordfish'\nlimit = 9007199254740993\n[mcp_servers.a]\nbearer_token_env_var = 'A_TOKEN'\nenv = {KEY = 'swordfish'}\n[projects.'/swordfish']\nt = 1\n"),
		"limit = 9007199254740993\n", "A_TOKEN")
	check(t, rules().Filter(".env", "OWN_KEY=own\nexport DB_PASSWORD=swordfish\nPORT=80\n"), "OWN_KEY=own\nPORT=80\n")
	check(t, rules().Filter("a.rules", `prefix_rule(pattern=["x", "--token", "swordfish"], decision="allow")`+"\n"+`prefix_rule(pattern=["ls"], decision="allow")`), `"ls"`)
}

// Whatever stands before it, a token gets into no copy, and each copy can be read.
func TestSecretsWithinAWord(t *testing.T) {
	for _, text := range []string{"Server=db;User Id=sa;Password=swordfish;", "X-Api-Key:swordfish", `{"apiKey":"swordfish"}`, `{"token": "swordfish"}`,
		"root:swordfish@tcp(db:3306)/app", "me:swordfish@proxy.test:3128"} {
		quoted, _ := json.Marshal(text)
		check(t, rules().Filter("a.json", `{"mcpServers": {"a": {"args": [`+string(quoted)+`]}}}`))
		check(t, Shell(".bashrc", "alias a='run "+text+"'\n"))
	}
	for _, text := range []string{"artisan key:generate", "npm:some-server@1.2.0", "git@h.test:me/app", "cd a;b=c", `{"key": true}`} {
		check(t, Shell(".bashrc", "alias a='run "+text+"'\n"), text)
	}
	check(t, Git("[http]\nproxy = me:swordfish@proxy.test\n[https]\nproxy = proxy.test:3128\n"), "proxy.test:3128")
	check(t, rules().Filter("a.json", `{"mcpServers": {"ask": {"env": {"API_KEY": "swordfish"}}}}`))
	if c := rules().Filter("a.json", `{"password": 12345678, "max_tokens": 200000}`); c.Text != `{"max_tokens":200000}` {
		t.Errorf("got %s", c.Text)
	}
}

func FuzzCopies(f *testing.F) {
	for _, text := range []string{bashrc, gitConfig, agentJSON, "a", "A \"Q\" B ; x\xdf\xe5"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const token = "unguessable0123456789abcdef"
		git, agent := Git(text+"\n[github]\ntoken = "+token), rules().Filter("a.json", text)
		if strings.Contains(git.Text+Shell(".bashrc", text+"\nexport A_TOKEN="+token).Text, token) && !strings.Contains(text, token) {
			t.Error("a token got in")
		}
		if _, err := gitconfig.Parse(git.Text); err != nil {
			t.Errorf("git cannot read %q", git.Text)
		}
		rules().Filter("a.toml", text)
		rules().Filter("a.json", agent.Text)
	})
}

func TestShortPasswords(t *testing.T) {
	for _, text := range []string{"tool -p swordfish", "sqlcmd -U sa -P swordfish", "tool --password swordfish", "npx -y server -p swordfish", "tool -u git -p swordfish",
		"mkdir -p a && tool -p swordfish", "mysql -pswordfish", "curl -u me:swordfish", "echo swordfish | sudo -S ls", "echo swordfish|sudo -u me -kS ls",
		"sudo -S ls <<<swordfish", `printf "%s\n" swordfish | docker login --password-stdin`} {
		check(t, Shell(".bashrc", "alias a='"+text+"'\n"))
		check(t, rules().Filter("a.json", server("sh", "-c", text)))
		if words := strings.Fields(text); !strings.ContainsAny(text, "&|<") {
			check(t, rules().Filter("a.json", server(words[0], words[1:]...)))
		}
	}
	for _, text := range []string{"sudo mkdir -p build", "ssh -p 2222 host", "docker run -p 127.0.0.1:8080:80/tcp image", "git log -p main", "npx -y -p package server",
		"docker compose -f a.yml -p shop up", "tool -p $PASSWORD", "find . -print", "echo 1 | sudo tee -a file", "echo y | sudo pacman -S vim", "echo $PW | sudo -S ls"} {
		check(t, Shell(".bashrc", "alias a='"+text+"'\n"), text)
		words := strings.Fields(text)
		if c := rules().Filter("a.json", server(words[0], words[1:]...)); c.Withheld != nil {
			t.Errorf("%s became %s", text, c.Text)
		}
	}
	check(t, Git("[alias]\nlp = log -p main\n"), "log -p main")
}

// server returns an agent's settings with one MCP server.
func server(command string, args ...string) string {
	text, _ := json.Marshal(map[string]any{"command": command, "args": args})
	return `{"mcpServers": {"a": ` + string(text) + `}}`
}
