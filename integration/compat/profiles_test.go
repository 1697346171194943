//go:build linux && compat

package compat

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// botProfile ends the user's config, so that a test can add keys to its table.
const botProfile = "[profiles.bot]\ninstall = 'fetch the bot'\n"

const (
	secretKeys = "keys = ['KEY']\nsecrets.KEY = { base-url = 'URL', upstream = 'https://bot.example/v1' }"

	// hostFile begins a script that has a file in the real home.
	hostFile = `mkdir ~/.bot; echo '{"by":"host"}' >~/.bot/f; touch -d '-1 hour' ~/.bot/f; `
	// rewrite prints that file in a box that then changes it, in the next box, and on the host.
	rewrite = hostFile + `bot --do 'cat ~/.bot/f; echo {\"by\":\"box\"} >~/.bot/f; touch -d "-1 minute" ~/.bot/f'; bot --do 'cat ~/.bot/f'; cat ~/.bot/f`
	byHost  = `{"by":"host"}`
	byBox   = `{"by":"box"}`

	// The bot's settings are in ~/s.json, and name a hook that prints "ran".
	follows = "follow.s.in = ['~/s.json']\nfollow.s."
	hook    = `mkdir ~/hooks; printf '#!/bin/sh\necho ran\n' >~/hooks/h; chmod +x ~/hooks/h; `
	runHook = `bot --do ~/hooks/h`

	provider = "providers.p.when = ['USE']\nproviders.p."
	server   = follows + "provider = ['use']\nfollow.s.servers = ['all.*.url']"

	resumes = "value-flags = ['-m']\nresume = ['--again']\n"

	// Chats are in a folder that is named after the working folder.
	chats = "home.share = ['.bot/{dir-slug}']\nchats.files = '.'\n"
	slug  = `slug=${PWD//[^a-zA-Z0-9]/-}; `
)

// settings begins a script whose bot has these settings.
func settings(json string) string { return `echo '` + json + `' >~/s.json; ` }

// The script says what the start tells of a server that is out of reach.
var namesServer = settings(`{"use":"a","all":{"a":{"url":"https://a.example"},"b":{"url":"https://b.example"}}}`) +
	`nsbox --net allow bot 2>&1 | grep -o '[ab].example' | uniq`

// profileKeys are the keys of a profile. With is what bot's table gains.
var profileKeys = map[string]use{
	"find":         {`find = ["~/absent", "echo"]`, `bot a b`, "a b"},
	"install":      {`find = ["~/absent"]`, `bot 2>&1 | grep -o 'fetch the bot'`, "fetch the bot"},
	"aliases":      {`aliases = ["boxed"]`, `ln -s "$(type -P nsbox)" ~/boxed; ~/boxed hi`, "hi"},
	"requires":     {`requires = ["absent"]`, `bot hi 2>&1 | grep -om1 absent | uniq`, "absent"},
	"requires-for": {"find = ['~/other', 'bot']\nrequires = ['absent']\nrequires-for = '~/other'", `bot hi; cp ~/.local/bin/bot ~/other; bot again`, "hi"},
	"allowlist":    {`allowlist = true`, `bot --do 'type -P ls tar'`, "/usr/bin/ls"},
	"bin":          {"allowlist = true\nbin = ['seq']", `bot --do 'type -P seq tar'`, "/usr/bin/seq"},

	"continue":             {`continue = ["-c"]`, `bot hi`, "-c\nhi"},
	"args":                 {`args = ["-a"]`, `bot hi`, "-a\nhi"},
	"skip-prompts":         {"skip-prompts = ['-y']\nargs = ['-a']\ncontinue = ['-c']", `bot hi`, "-c\n-a\n-y\nhi"},
	"continue-unless":      {"continue = ['-c']\ncontinue-unless = ['-n']", `bot; bot -n`, "-c\n-n"},
	"args-unless":          {"args = ['-a']\nargs-unless = ['-n']", `bot; bot -n`, "-a\n-n"},
	"skip-prompts-unless":  {"skip-prompts = ['-y']\nskip-prompts-unless = ['-n']", `bot; bot -n`, "-y\n-n"},
	"subcommands":          {"args = ['-a']\nsubcommands = ['sub']", `bot; bot sub`, "-a\nsub"},
	"session-subcommands":  {"args = ['-a']\nskip-prompts = ['-y']\nsession-subcommands = ['sub']", `bot sub`, "-a\nsub\n-y"},
	"value-flags":          {"args = ['-a']\nsubcommands = ['sub']\nvalue-flags = ['-m']", `bot -m sub`, "-a\n-m\nsub"},
	"optional-value-flags": {"args = ['-a']\nsubcommands = ['sub']\noptional-value-flags = ['-m']", `bot -m sub`, "-a\n-m\nsub"},
	"no-project":           {"no-project = ['login']\nsubcommands = ['login']", `cd; bot login`, "login"},
	"root-hint":            {"skip-prompts = ['-y']\nroot-hint = 'be humble'", `unshare -r nsbox bot --do 'exit 1' 2>&1 | grep -o 'be humble'`, "be humble"},

	"keys":                 {`keys = ["KEY"]`, `KEY=k bot --do 'echo $KEY'`, "k"},
	"env-file":             {"keys = ['KEY']\nenv-file = '.env.mine'", `echo KEY=k >.env.mine; bot --do 'echo $KEY'`, "k"},
	"env":                  {`env = ["A", "B=2"]`, `A=1 bot --do 'echo $A $B'`, "1 2"},
	"secrets.KEY.base-url": {secretKeys, `KEY=real nsbox --secret KEY bot --do 'test ${KEY:-real} != real && echo ${URL%:*}'`, "http://127.0.0.1"},
	"secrets.KEY.upstream": {secretKeys, `KEY=real nsbox --secret KEY --dry-run bot | grep -om1 bot.example`, "bot.example"},
	"hosts":                {`hosts = ["bot.example"]`, `nsbox --net allow bot --do 'getent hosts bot.example >&2; echo $?'`, "0"},
	"policy":               {`policy = ["/etc/skel"]`, `bot --do 'ls -d /etc/skel'`, "/etc/skel"},
	"hostname":             {`hostname = "bots"`, `bot --do 'uname -n'`, "bots"},
	"home-path":            {`home-path = "/home/bot"`, `bot --do 'echo $HOME'`, "/home/bot"},
	"state":                {`state = "~/state"`, `bot --do 'echo kept >~/note'; cat ~/state/home/note`, "kept"},

	"vars.real-home": {"vars.real-home = 'V'\nhome.seed = ['file']", `V=~/data bot --do 'cat ~/file'`, "data"},
	"vars.state":     {"vars.state = 'V'\nstate = '~/state'", `V=~/other bot --do 'echo kept >~/note'; cat ~/other/home/note`, "kept"},
	"vars.home-path": {`vars.home-path = "V"`, `V=/home/me bot --do 'echo $HOME'`, "/home/me"},
	"vars.rw":        {`vars.rw = "V"`, `V=~/data bot --do 'echo new >~/data/file'; cat ~/data/file`, "new"},
	"vars.bin":       {"vars.bin = 'V'\nallowlist = true", `V=seq bot --do 'type -P seq tar'`, "/usr/bin/seq"},

	"home.share": {`home.share = [".bot"]`, rewrite, byHost + "\n" + byBox + "\n" + byBox},
	"home.read":  {`home.read = [".bot"]`, rewrite, byHost + "\n" + byHost + "\n" + byHost},
	"home.seed":  {`home.seed = [".bot/f"]`, rewrite, byHost + "\n" + byBox + "\n" + byHost},
	"home.fresh": {`home.fresh = [".bot/f"]`, rewrite, byHost + "\n" + byHost + "\n" + byHost},
	"home.login": {`home.login = [".bot/f"]`, rewrite, byHost + "\n" + byBox + "\n" + byBox},

	"moved.VARIABLE": {"home.seed = ['.bot/file']\nmoved.V = ['.bot/']", `V=~/data bot --do 'cat ~/.bot/file'`, "data"},
	`keep."FILE"`: {
		"home.fresh = ['.bot/f']\nkeep.'.bot/f' = ['theme']",
		hostFile + `bot --do 'echo {\"theme\":\"dark\"} >~/.bot/f'; bot --do 'grep -oe dark -e host ~/.bot/f | sort'`, "dark\nhost",
	},
	`refuse."FILE"`: {
		"home.login = ['.bot/f']\nrefuse.'.bot/f' = ['box']",
		hostFile + `bot --do 'cat ~/.bot/f; echo {\"by\":\"box\"} >~/.bot/f'; cat ~/.bot/f`, byHost + "\n" + byHost,
	},
	`return."FILE"`: {
		"home.login = ['.bot/f']\nreturn.'.bot/f' = ['by']",
		hostFile + `bot --do 'echo {\"by\":\"box\"} >~/.bot/f'; cat ~/.bot/f`, byBox,
	},
	"home.own": {"home.read = ['.bot']\nhome.own = ['.bot/own']", hostFile + `bot --do 'echo kept >~/.bot/own/f'; bot --do 'cat ~/.bot/own/f'; ls ~/.bot/own`, "kept"},

	`installs.NAME."~/FOLDER"`: {
		"find = ['linked']\ninstalls.Bot.'~/.bot' = []",
		hostFile + `mkdir -p ~/.bot/v/1; cp ~/.local/bin/bot ~/.bot/v/1; ln -s ~/.bot/v/1/bot ~/.local/bin/linked; bot --do 'cat ~/.bot/f'`, byHost,
	},
	"skip-prompts-for.WORD": {"skip-prompts = ['-y']\nsession-subcommands = ['sub']\nskip-prompts-for.sub = ['-z']", `bot; bot sub`, "-y\nsub\n-z"},
	"skip-prompts-env":      {"skip-prompts = ['-y']\nskip-prompts-env = ['A=b']", `bot --do 'echo $A'`, "b"},
	`modes."FILE"`:          {"skip-prompts = ['-y']\nmodes.'~/s.json' = ['mode=plan']", `bot a; ` + settings(`{"mode":"plan"}`) + `bot b`, "-y\na\nb"},
	`keyring."FILE"`:        {`keyring.'~/s.json' = ['store=os']`, settings(`{"store":"os"}`) + `bot 2>&1 | grep -om1 keyring`, "keyring"},
	"background":            {`background = ['--bg']`, `bot --bg; echo $?`, "125"},
	"list-flags":            {"args = ['-a']\nsubcommands = ['sub']\nlist-flags = ['-m']", `bot -m x sub`, "-a\n-m\nx\nsub"},
	"plain-flags":           {"args = ['-a']\nargs-unless = ['-n']\nvalue-flags = ['-t']\nsubcommands = ['sub']\nplain-flags = ['-nt']", `bot -nt hi; bot -nt sub; bot -n`, "-a\n-nt\nhi\n-nt\nsub\n-n"},
	"read-flags":            {"value-flags = ['-f']\nread-flags = ['-f']", `bot -f ~/data --do 'cat ~/data/file; test -w ~/data || echo read-only'`, "data\nread-only"},
	"write-flags":           {"value-flags = ['-f']\nwrite-flags = ['-f']", `bot -f ~/data --do 'echo new >~/data/file'; cat ~/data/file`, "new"},

	"resume":        {resumes, `screen 'nsbox bot -m x hi' | grep -o 'bot --again.*'`, "bot --again -m x"},
	"resume-unless": {resumes + "resume-unless = ['-p']", `screen 'nsbox bot; nsbox bot -p' | grep -o 'bot --again.*'`, "bot --again"},
	"resume-drops":  {resumes + "resume-drops = ['-m']", `screen 'nsbox bot -m x -v' | grep -o 'bot --again.*'`, "bot --again -v"},

	"quiet-hosts":       {`quiet-hosts = ['a.example']`, `nsbox --net allow bot --do 'for h in a b; do (: </dev/tcp/$h.example/443) 2>&-; done' 2>&1 | grep -o '[ab].example' | sort -u`, "b.example"},
	"ide.locks":         {`ide.locks = '.bot/ide'`, editorIn(".bot/ide") + `nsbox --ide bot --do 'ls ~/.bot/ide'`, "7000.lock"},
	"ide.port-variable": {"ide.locks = '.bot/ide'\nide.port-variable = 'PORT'", editorIn(".bot/ide") + `nsbox --ide bot --do 'echo $PORT'`, "7000"},
	"login-files":       {"home.seed = ['s.json']\nlogin-files = ['~/s.json']", settings(`{}`) + `nsbox doctor | grep -o s.json`, "s.json"},
	"runs-commands":     {`runs-commands = ['*.bot']`, `bot --do 'touch start.bot' 2>&1 | grep -om1 start.bot`, "start.bot"},
	"litter":            {`litter = ['.bot']`, `bot --do 'touch .bot new'; nsbox diff --stat | grep -owe .bot -e new`, "new"},
	"root-policy":       {`root-policy = ['/etc/passwd']`, `bot hi; echo $?`, "125"},
	"amend":             {"[profiles.qwen]\namend = true\nargs = ['-a']", `nsbox qwen | grep -xe -a -e --yolo`, "-a\n--yolo"},

	"follow.NAME.in":        {follows + "commands = ['a']", hook + settings(`{"a":"~/hooks/h"}`) + runHook, "ran"},
	"follow.NAME.commands":  {follows + "commands = ['a.*']", hook + settings(`{"a":{"b":"sh ~/hooks/h -v"}}`) + runHook, "ran"},
	"follow.NAME.guards":    {follows + "guards = ['a']", hook + settings(`{"a":"~/hooks/h"}`) + runHook, "ran"},
	"follow.NAME.arguments": {follows + "arguments = ['a']", hook + settings(`{"a":["-f","~/hooks/h"]}`) + runHook, "ran"},
	"follow.NAME.files":     {follows + "files = ['a']", settings(`{"a":"~/data/file"}`) + `bot --do 'cat ~/data/file'`, "data"},
	"follow.NAME.includes": {
		follows + "includes = ['more']\nfollow.s.commands = ['a']",
		hook + settings(`{"more":"~/more.json"}`) + `echo '{"a":"~/hooks/h"}' >~/more.json; ` + runHook, "ran",
	},
	"follow.NAME.keys":      {follows + "keys = ['a']", settings(`{"a":"MY_KEY"}`) + `MY_KEY=k bot --do 'echo $MY_KEY'`, "k"},
	"follow.NAME.models":    {follows + "models = ['a']", settings(`{"a":"acme/big"}`) + `ACME_API_KEY=k bot --do 'echo $ACME_API_KEY'`, "k"},
	"follow.NAME.data":      {follows + "data = ['a']", settings(`{"a":"~/data"}`) + `bot --do 'cat ~/data/file' 2>&1 | grep -oe '^data' -e 'nsbox: .*/data' | cut -c-5 | uniq`, "nsbox"},
	"follow.NAME.variables": {follows + "variables = ['a']", settings(`{"a":"${MY_KEY}"}`) + `MY_KEY=s3cr3t bot --do 'echo $MY_KEY' 2>&1 | grep -oe s3cr3t -e MY_KEY | uniq`, "MY_KEY"},
	"follow.NAME.sets":      {follows + "sets = ['env.*']\n" + provider + "env = ['A']", settings(`{"env":{"USE":"1"}}`) + `A=b bot --do 'echo $A'`, "b"},
	"follow.NAME.provider":  {server, namesServer, "a.example"},
	"follow.NAME.servers":   {server, namesServer, "a.example"},

	"providers.NAME.when":  {`providers.p.when = ['USE']`, `USE=1 bot --do 'echo $USE'`, "1"},
	"providers.NAME.env":   {provider + "env = ['A']", `for use in 0 1; do USE=$use A=b bot --do 'echo ${A:-none}'; done`, "none\nb"},
	"providers.NAME.keys":  {provider + "keys = ['A']", `for use in 0 1; do USE=$use A=b bot --do 'echo ${A:-none}'; done`, "none\nb"},
	"providers.NAME.hosts": {provider + "hosts = ['${USE}.example']", `USE=a nsbox --net allow bot --do 'getent hosts a.example >&2; echo $?'`, "0"},
	"providers.NAME.login": {provider + "login = ['~/data']", `USE=1 bot hi; echo $?; USE=1 nsbox --ro ~/data bot hi`, "125\nhi"},

	"chats.per-fork": {`chats.per-fork = ['.bot']`, `bot --do 'mkdir ~/.bot; touch ~/.bot/outside'; flag='--fork x'; bot --do 'touch ~/.bot/inside'; bot --do 'ls ~/.bot'`, "inside"},
	"chats.files":    {chats + "resume = ['-r', '{chat}']", slug + `screen "nsbox bot --do 'echo {} >~/.bot/$slug/7.jsonl'" | grep -o 'bot -r 7'`, "bot -r 7"},
	"chats.memory": {
		chats + "chats.memory = 'memory'",
		slug + `git worktree add -q ../side; cd ../side; bot --do "echo kept >~/.bot/$slug/memory/f"; cat ~/.bot/$slug/memory/f`, "kept",
	},
	"chats.worktrees": {
		chats + "chats.worktrees = 'trees'",
		slug + `mkdir -p ~/.bot/$slug-trees-a; echo "{\"cwd\":\"$PWD/trees/a\"}" >~/.bot/$slug-trees-a/7.jsonl; bot --do "ls ~/.bot/$slug-trees-a"`, "7.jsonl",
	},
	"chats.backups": {
		chats + "chats.backups = '.old'",
		slug + `mkdir -p ~/.bot/$slug ~/.old/{7,8}; echo {} >~/.bot/$slug/7.jsonl; touch ~/.old/{7,8}/f; bot --do 'cd; ls .old/*/f'`, ".old/7/f",
	},

	"brief.args":         {`brief.args = ['-s', '{text}']`, `bot | grep -oe '^-s$' -e 'nsbox allow' | uniq`, "-s\nnsbox allow"},
	"brief.env":          {`brief.env = ['A=:more']`, `nsbox --env A=mine bot --do 'echo $A'`, "mine:more"},
	`brief.files."PATH"`: {`brief.files.'~/.bot/box.md' = '{text}'`, `bot --do 'cmp ~/.bot/box.md /.nsbox/README.md && echo told'`, "told"},
	"brief.beside":       {"session-subcommands = ['sub']\nvalue-flags = ['-c']\nbrief.args = ['-c', 'ours']\nbrief.beside = ['-c']", `bot sub -c mine`, "sub\n-c\nours\n-c\nmine"},
	"brief.marks-turns": {
		"brief.marks-turns = true\nbrief.env = ['HOOK=/.nsbox/bin/nsbox hook prompt']",
		`bot --do 'for n in two three; do echo {} | $HOOK >&2; echo $n >file; done'; nsbox show 1.2 | grep '^[-+][a-z]'`, "-two\n+three",
	},
}

func TestProfileKeys(t *testing.T) {
	rig.Need(t, "script")
	names := func(r release) []string { return r.profileKeys(t) }
	each(t, names, profileKeys, func(t *testing.T, r release, name string, u use) {
		if name == "root-policy" && !rig.RealRoot() {
			rig.Missing(t, "root") // to own the policy
		}
		u.holds(t, r, func(w *rig.World) { w.Write(userConfig, botProfile+u.with) })
	})
}
