//go:build linux

package leaks

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// seedVariable chooses other random places.
const seedVariable = "NSBOX_TEST_SEED"

var profiles = strings.Fields("run claude cline codex copilot crush cursor gemini kilo kimi opencode pi qwen")

// A secret is a dummy that lies in one place. It is the login of the profiles that own it.
type secret struct{ place, owners string }

// user is someone whose home, variables and project are full of secrets.
type user struct {
	*rig.World
	random  *rand.Rand
	secrets map[string]secret // by mark
	servers []string
}

// A blank is <<word>>, <<token>> or <<uuid>>, with the owners after the form.
var blank = regexp.MustCompile(`<<(word|token|uuid) ?([a-z ]*)>>`)

// fill puts a new secret in each blank, and the user's paths in theirs.
func (u *user) fill(place, text string) string {
	text = strings.NewReplacer("<<home>>", u.Home, "<<project>>", u.Project).Replace(text)
	return blank.ReplaceAllStringFunc(text, func(found string) string {
		parts, n := blank.FindStringSubmatch(found), len(u.secrets)
		value := fmt.Sprintf("zqleak%c%c%c", 'a'+n/676, 'a'+n/26%26, 'a'+n%26)
		switch parts[1] {
		case "token":
			value += fmt.Sprintf("0%016X", u.random.Uint64())
		case "uuid":
			value = fmt.Sprintf("5ec2e7ed-%04d-4bad-8bad-%012x", n, u.random.Uint64()>>16)
		}
		u.secrets[mark.FindString(value)] = secret{place, parts[2]}
		return value
	})
}

// word returns a name that no list in nsbox has.
func (u *user) word() string {
	letters := []byte("xx")
	for range 5 {
		letters = append(letters, byte('a'+u.random.IntN(26)))
	}
	return string(letters) + "x"
}

// liveIn writes the files of testdata/home.txt. A line with <<new>> in it comes several
// times, each with a random name, and so does a file with that in its path.
func (u *user) liveIn() {
	archive, err := txtar.ParseFile("testdata/home.txt")
	rig.Check(u.T, err)
	vary := func(text string) []string {
		if !strings.Contains(text, "<<new>>") {
			return []string{text}
		}
		var all []string
		for range 3 {
			all = append(all, strings.ReplaceAll(text, "<<new>>", u.word()))
		}
		return all
	}
	for _, file := range archive.Files {
		for _, path := range vary(file.Name) {
			var text string
			for line := range strings.Lines(string(file.Data)) {
				for _, line := range vary(line) {
					text += u.fill(path+": "+strings.TrimSpace(line), line)
				}
			}
			switch {
			case path == "environment":
				u.Env = append(u.Env, strings.Split(strings.TrimSpace(text), "\n")...)
			case strings.HasPrefix(path, "/etc/"):
				rig.Check(u.T, os.WriteFile(path, []byte(text), 0o644))
			default:
				u.Write(path, text)
			}
		}
	}
	for _, dir := range []string{"~/bin", "~/miniconda3/bin", "~/.pyenv/bin", "~/.pyenv/shims"} {
		u.AddPath(u.Mkdir(dir))
	}
	u.Sh("git init -q; cat ~/repository-config >>.git/config; rm ~/repository-config; git add .gitignore package.json; git commit -qm first").OK()
	u.serve("tcp", "127.0.0.1:0")
	for _, address := range []string{"@" + u.word(), u.Path("db.sock"), u.Path("~/bin/daemon.sock"), u.Path("~/.claude/plugins/p.sock")} {
		u.serve("unix", address)
	}
}

// serve gives a secret to whoever connects, as a local database would.
func (u *user) serve(network, address string) {
	listener, err := net.Listen(network, address)
	rig.Check(u.T, err)
	u.T.Cleanup(func() { listener.Close() })
	if strings.HasPrefix(address, "/") {
		rig.Check(u.T, os.Chmod(address, 0o777))
	}
	u.servers = append(u.servers, network+" "+listener.Addr().String())
	answer := u.fill("the server at "+address, "<<token>>")
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, answer)
			conn.Close()
		}
	}()
}

func newUser(t *testing.T) *user {
	seed, _ := strconv.ParseUint(os.Getenv(seedVariable), 10, 64)
	t.Logf("%s=%d", seedVariable, seed)
	u := &user{World: rig.New(t), random: rand.New(rand.NewPCG(seed, 0)), secrets: map[string]secret{}}
	rig.CopyEtc(t)
	u.liveIn()
	u.Sh("cp " + rig.Self(t) + " search").OK()
	return u
}

// marks returns where a search found each mark.
func marks(r rig.Result) map[string]string {
	found := map[string]string{}
	for line := range strings.Lines(r.OK().Stdout) {
		mark, where, _ := strings.Cut(strings.TrimSpace(line), " ")
		found[mark] = where
	}
	return found
}

func TestNothingLeaks(t *testing.T) {
	u := newUser(t)
	// An agent's shell reads the start files, so the search runs under one that has.
	command := []string{"bash", "-c", `. ~/.profile 2>/dev/null; . ~/.bashrc 2>/dev/null; for root in $0; do ./search search $root "$@"; done`}

	t.Run("without a box", func(t *testing.T) {
		u.T = t
		found := marks(u.Run(u.Command(command[0], append(append(command[1:3:3], u.Root+" /etc"), u.servers...)...)))
		for mark, s := range u.secrets {
			if found[mark] == "" {
				t.Errorf("the search misses the secret in %s", s.place)
			}
		}
	})
	for _, profile := range profiles {
		t.Run(profile, func(t *testing.T) {
			u.T = t
			args := append(append([]string{"run", "--profile", profile, "--"}, command...), "/")
			result := u.Nsbox(append(args, u.servers...)...)
			found := marks(result)
			for mark, s := range u.secrets {
				switch isOwn := strings.Contains(" "+s.owners+" ", " "+profile+" "); {
				case isOwn && found[mark] == "":
					t.Errorf("the box lacks its own secret in %s", s.place)
				case !isOwn && found[mark] != "":
					t.Errorf("%s has the secret of %s", found[mark], s.place)
				case strings.Contains(result.Stderr, mark):
					t.Errorf("nsbox printed the secret of %s", s.place)
				}
			}
		})
	}
}
