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
)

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
}

func TestProfileKeys(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r release) {
		each(t, r.profileKeys(t), profileKeys, func(t *testing.T, _ string, u use) {
			u.holds(t, r, func(w *rig.World) { w.Write(userConfig, botProfile+u.with) })
		})
	})
}
