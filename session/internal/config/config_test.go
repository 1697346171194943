package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/profile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parsed(t *testing.T, text string) *File {
	t.Helper()
	f := &File{Path: "/p/" + ProjectFile, Data: []byte(text)}
	must(t, f.parse())
	return f
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(hint.Text(err), want) {
		t.Errorf("got error %v; want %q", err, want)
	}
}

const sample = `ro = ["/a", "~/b:/c"]
rw = "/d"
all-bins = false
net = "allow"
host-port = [5432, "80"]
publish = "none"
no-snapshot = true
timeout = "1h 30m"
pids = 1_000
tmp-size = "1.5 GiB"
`

func TestSettings(t *testing.T) {
	const want = "[/a ~/b:/c] [/d] [false] [allow] [5432 80] [0] [false] [1h30m0s] [1000] [1610612736] /p/.nsbox.toml:4"
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", " \t\r\n")} {
		l := &Layer{Settings: parsed(t, text).Tables[""]}
		got := fmt.Sprint(RO.In(l), RW.In(l), AllBins.In(l), Net.In(l), HostPort.In(l), Publish.In(l),
			Snapshot.In(l), Timeout.In(l), Pids.In(l), TmpSize.In(l), " ", Net.Origin(l))
		if got != want || len(l.Settings) != 10 {
			t.Errorf("got %s from %v", got, l.Settings)
		}
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"\nNet = 'none'":                          "line 2: unknown key \"Net\"\nhint: the nearest is \"net\"",
		"allow_hosts = []":                        `nearest is "allow-host"`,
		"network = 'none'":                        `nearest is "net"`,
		"[profile.x]":                             `nearest is "profiles"`,
		"net = 'off'":                             "one of public, allow, none, host",
		"net = []":                                "takes one value",
		"[env]":                                   "not a table",
		"publish = [80, 'none']":                  "not both",
		"publish = ['none', 80]":                  "give ports or none, not both",
		"no-snapshot = true\nsnapshot = true":     "line 2: both snapshot and no-snapshot",
		"host-port = 65536":                       "1 to 65535",
		"timeout = -1":                            "a duration",
		"timeout = ''":                            "a duration",
		"tmp-size = '9999999999T'":                "a size",
		"tmp-size = '1,5G'":                       "a size",
		"keep-size = 0":                           "more than 0",
		"all-bins = 'yes'":                        "true or false",
		"secret = 'sk-hunter2'":                   "bad value for secret",
		"snapshot = true\nno-snapshot = true":     "line 2: both",
		"presets = 'a'":                           "a preset is a table",
		"[presets.A]":                             "bad preset name",
		"[presets.a]\npreset = 'b'":               "line 2: unknown key",
		"[presets.a.profiles.x]":                  "unknown key",
		"[profiles.'../x']":                       "bad profile name",
		"[profiles.x]\nnet = 'none'":              "line 2: net is an option",
		"[profiles.x]\n\nHosts = []":              "line 3: unknown key \"Hosts\"\nhint: the nearest is \"hosts\"",
		"[profiles.x.home]\nread = ['../etc']":    "line 2: \"../etc\" is not inside",
		"[profiles.x]\nfind = './agent'":          "line 2: bad value for find",
		"[profiles.x.secrets.K]\nbase-url = 'UR'": "incomplete",
	} {
		wantError(t, (&File{Data: []byte(text)}).parse(), want)
	}
}

func TestProfiles(t *testing.T) {
	f := parsed(t, "[profiles.aider]\naliases = 'boxed'\n[profiles.claude]\nhosts = ['x.test']\nskip-prompts = []\nhome.share = ['~/.claude/plugins']")
	if name, _ := profile.ForAlias("boxed", f.Profiles); name != "aider" {
		t.Errorf("alias of %q", name)
	}
	aider, err := profile.Load("aider", f.Profiles)
	must(t, err)
	claude, err := profile.Load("claude", f.Profiles)
	must(t, err)
	if !slices.Equal(aider.Find, []string{"aider"}) || len(claude.Hosts) != 4 || len(claude.SkipPrompts) != 0 {
		t.Errorf("got %+v and %+v", aider, claude)
	}
	for _, e := range claude.Entries(os.Getenv) {
		if (e.Path == ".claude/plugins") != (e.Kind == "share") {
			t.Errorf("entry %+v", e)
		}
	}
}

func TestHostileProjectFile(t *testing.T) {
	good := filepath.Join(t.TempDir(), "good")
	must(t, os.WriteFile(good, []byte("net = 'none'"), 0o600))
	for want, plant := range map[string]func(string) error{
		"is a link":         func(p string) error { return os.Symlink(good, p) },
		"not a regular":     func(p string) error { return unix.Mkfifo(p, 0o600) },
		"cannot define":     func(p string) error { return os.WriteFile(p, []byte("[profiles.x]"), 0o600) },
		"larger than 1 MiB": func(p string) error { must(t, os.WriteFile(p, nil, 0o600)); return os.Truncate(p, 1<<36) },
	} {
		dir := t.TempDir()
		if f, err := LoadProject(dir); err != nil || f.Data != nil {
			t.Fatalf("missing file: %+v, %v", f, err)
		}
		must(t, plant(filepath.Join(dir, ProjectFile)))
		_, err := LoadProject(dir)
		wantError(t, err, want)
		if want == "is a link" || want == "cannot define" {
			_, err = LoadUser(filepath.Join(dir, ProjectFile))
			must(t, err)
		}
	}
}

func TestWidenings(t *testing.T) {
	decided := map[string]bool{}
	for _, c := range []struct {
		project, user string
		widens        bool
	}{
		{"ro = '/x'", "", true}, {"rw = '/x'", "", true}, {"bin = 'curl'", "", true},
		{"hide = '.env*'", "", false}, {"hide = '!.env'", "", true}, {"hide = '/etc/policy'", "", true},
		{"repo = true", "", true}, {"repo = false", "repo = true", false},
		{"all-bins = true", "", true}, {"all-bins = false", "", false},
		{"strict-exec = false", "strict-exec = true", true}, {"strict-exec = true", "", false},
		{"host-proc = true", "", true}, {"env = 'A=b'", "", true}, {"env-file = 'f'", "", true}, {"inherit-env = true", "", true},
		{"net = 'allow'", "", false}, {"net = 'allow'", "net = 'none'", true}, {"net = 'host'", "allow-host = 'a'", true},
		{"net = 'none'", "net = 'allow'", false}, {"net = 'host'", "", true}, {"net = 'public'", "", false},
		{"net = 'public'", "net = 'allow'", true}, {"net = 'public'", "net = 'host'", false}, {"allow-host = 'a'", "", true}, {"host-port = 22", "", true},
		{"publish = 80", "", true}, {"publish = 'none'", "", false}, {"secret = 'K'", "", true},
		{"git = 'rw'", "", true}, {"git = 'guard'", "git = 'ro'", true}, {"git = 'ro'", "", false},
		{"snapshot = true", "", false}, {"no-snapshot = true", "", true}, {"no-continue = true", "", false}, {`notify = "true"`, "", false}, {"no-brief = true", "", true},
		{`ssh = ["github.com"]`, "", true}, {"clipboard = true", "", true}, {"ide = true", "", true}, {"gpu = true", "", true}, {"sign = true", "", true}, {"sign = false", "sign = true", false},
		{"timeout = 60", "", false}, {"timeout = 61", "timeout = '1m'", true}, {"timeout = 0", "timeout = 5", true},
		{"pids = 9", "pids = 10", false}, {"pids = 11", "pids = 10", true},
		{"memory = '1G'", "", true}, {"memory = 0", "", false}, {"memory = '1G'", "memory = '2G'", false},
		{"memory = '2G'", "memory = '1G'", true}, {"memory = 0", "memory = '1G'", true},
		{"cpus = 10000", "", true}, {"cpus = 1.5", "cpus = 2", false}, {"cpus = 2", "cpus = 1.5", true}, {"cpus = 0", "cpus = 1", true},
		{"tmp-size = '1G'", "", false}, {"tmp-size = '1T'", "", true}, {"tmp-size = '2M'", "tmp-size = '1M'", true},
		{"allow-missing = true", "", true}, {"reveal = '.env'", "", true}, {"nested = true", "", true},
		{"keep-sessions = 1", "", true}, {"keep-size = 1", "", true}, {"max-file-size = 1", "", true},
		{"snapshot-include = '.venv'", "", true},
	} {
		decided[strings.Fields(c.project)[0]] = true
		if got := parsed(t, c.project).Tables[""].Widenings(parsed(t, c.user).Tables[""], nil); (len(got) > 0) != c.widens {
			t.Errorf("%s over %q: %v", c.project, c.user, got)
		}
	}
	for _, key := range keys() {
		if !decided[key] {
			t.Errorf("no case says whether %s widens", key)
		}
	}
}

// weighed writes a project's config, and weighs it over an empty one of the user's.
func weighed(t *testing.T, state, dir, text string) *Project {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, ProjectFile), []byte(text), 0o600))
	own, err := LoadProject(dir)
	must(t, err)
	p := &Project{StateDir: state, Dir: dir, Top: dir, User: &File{}, Own: own, TrustedAt: func(f *File) []string { return []string{f.Path} }}
	must(t, p.Weigh())
	return p
}

func TestTrust(t *testing.T) {
	state, dir := t.TempDir(), t.TempDir()
	for _, text := range []string{"rw = '/x'\nro = '/x/y'", "secret = 'K'\nreveal = ['*', '!prod']", "host-port = 80\nmemory = '2G'"} {
		p := weighed(t, state, dir, text)
		must(t, Trust(state, p.Own))
		must(t, p.Remember(t.Context(), true))
		_, _, err := weighed(t, state, t.TempDir(), text).Use("", "")
		wantError(t, err, "is not trusted")
	}
	for text, want := range map[string]string{
		"\ufeff# saved on Windows\r\n\r\n ro = ['/x/y'] \r\nrw = '/x'": "",
		"host-port = 80\nmemory = '1G'\nnet = 'none'":                  "",
		"host-port = [80, 81]":                                         "host-port",
		"memory = '3G'":                                                "memory",
		"rw = '/x'":                                                    "rw", // /x/y becomes writable
		"reveal = ['!prod', '*']":                                      "reveal reveal",
		"secret = 'K'\nhost-port = 80":                                 "host-port|secret", // no one version had both
	} {
		var keys []string
		for _, w := range weighed(t, state, dir, text).Sections[""].Untrusted {
			keys = append(keys, w.Key)
		}
		if !slices.Contains(strings.Split(want, "|"), strings.Join(keys, " ")) {
			t.Errorf("%q needs trust for %v; want %q", text, keys, want)
		}
	}
}

func TestFilesAreTrustedTogether(t *testing.T) {
	state, top := t.TempDir(), t.TempDir()
	sub := filepath.Join(top, "sub")
	must(t, os.Mkdir(sub, 0o700))
	both := func(outer, inner string) *Project {
		above, p := weighed(t, state, top, outer).Own, weighed(t, state, sub, inner)
		p.Top, p.Own.Outer = top, above
		must(t, p.Weigh())
		return p
	}
	const secret, port, inPreset = "secret = 'GH_TOKEN'", "host-port = 80", "[presets.a]\nrw = '/x'"
	for _, trusted := range [][2]string{{secret, "env = 'A=b'"}, {"", port}, {inPreset, ""}} {
		for _, file := range both(trusted[0], trusted[1]).Own.Chain() {
			must(t, Trust(state, file))
		}
	}
	for _, c := range []struct {
		outer, inner, preset string
		trusted              bool
	}{
		{secret + " # a comment", "env = 'A=b'", "", true}, {secret, "", "", true}, {"", port, "", true}, {secret, port, "", false},
		{inPreset, "", "a", true}, {inPreset, port, "", true}, {inPreset, port, "a", false},
	} {
		if _, _, err := both(c.outer, c.inner).Use(c.preset, ""); (err == nil) != c.trusted {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestWhatIsKept(t *testing.T) {
	for text, want := range map[string]string{
		"net = 'none'": "net", "allow-host = 'a'": "net", "git = 'ro'": "git", "hide = ['a', '!b']": "hide",
		"ro = ['docs', '~/data', '../x']": "ro", "bin = 'curl'": "bin", "strict-exec = true": "strict-exec",
		"timeout = 5": "timeout", "pids = 50": "pids", "memory = '1G'": "memory", "cpus = 1": "cpus", "publish = 'none'": "publish",
		"net = 'host'": "", "rw = '/x'": "", "env = 'A=b'": "", "secret = 'GH_TOKEN'": "", "no-continue = true": "",
	} {
		state, dir := t.TempDir(), t.TempDir()
		must(t, weighed(t, state, dir, text).Remember(t.Context(), true))
		var names []string
		emptied := weighed(t, state, dir, "")
		for _, r := range emptied.Sections[""].Kept {
			names = append(names, r.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("of %q, %q is kept; want %q", text, got, want)
		}
		must(t, emptied.Remember(t.Context(), true))
		if kept := weighed(t, state, dir, "").Sections[""].Kept; len(kept) > 0 {
			t.Errorf("%v is not lifted", kept)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample + "[presets.a]\nrw = '/e'\n[profiles.x]\nhome.seed = ['a']\nkeep.a = ['b.{dir}']\nsecrets.K = {base-url = 'U', upstream = 'http://a'}")
	f.Fuzz(func(t *testing.T, text string) {
		file := &File{Data: []byte(text)}
		if file.parse() != nil {
			return
		}
		for _, w := range file.Tables[""].Widenings(nil, nil) {
			if strings.ContainsAny(w.String(), "\x1b\r\n") {
				t.Fatalf("control character in %q", w)
			}
		}
	})
}
