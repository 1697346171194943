//go:build linux

package bwrap

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func lines(cases string) []string {
	return strings.FieldsFunc(cases, func(r rune) bool { return r == '\n' })
}

// listed returns the options in a program's help, each with its number of values.
func listed(t *testing.T, program string) map[string]int {
	t.Helper()
	help, err := exec.Command(program, "--help").Output()
	rig.Check(t, err)
	options := map[string]int{}
	for _, match := range regexp.MustCompile(`(?m)^    (--\S+)((?: [A-Z]+\b)*)`).FindAllStringSubmatch(string(help), -1) {
		options[match[1]] = strings.Count(match[2], " ")
	}
	return options
}

// commonMisuses has each option without its last value, or with one where it
// takes none.
func commonMisuses(t *testing.T) (cases []string) {
	for option, values := range listed(t, ours) {
		if values > 0 {
			cases = append(cases, option+strings.Repeat(" 0", values-1))
		} else {
			cases = append(cases, option+"=yes PROBE")
		}
	}
	slices.Sort(cases)
	return cases
}

func TestEveryOptionIsCovered(t *testing.T) {
	needOracle(t)
	w := newUser(t)
	supported := listed(t, ours)
	for option, values := range listed(t, oracle) {
		if slices.Contains(refused, option) {
			w.Run(w.Command(ours, option, "0", "true")).Exits(1).Says("bwrap: " + option + " is not supported")
			continue
		}
		if got, ok := supported[option]; !ok || got != values {
			t.Errorf("%s with %d values is not in our help", option, values)
		}
		if !slices.Contains(strings.Fields(uses), option) {
			t.Errorf("no case uses %s", option)
		}
		if !slices.Contains(strings.Fields(strings.ReplaceAll(strings.Join(commonMisuses(t), " "), "=", " ")), option) {
			t.Errorf("no case misuses %s", option)
		}
		delete(supported, option)
	}
	if len(supported) > 0 {
		t.Errorf("bubblewrap lacks %v", supported)
	}
}

func TestPickedCases(t *testing.T) {
	needOracle(t)
	asBoth(t, func(t *testing.T, w *rig.World) {
		t.Parallel()
		// In the small run, root tries a sample of the cases that do not depend on the caller.
		sample := func(cases []string) (some []string) {
			step := 1
			if w.UID == 0 {
				step = rig.Size(5, 1)
			}
			for chunk := range slices.Chunk(cases, step) {
				some = append(some, chunk[0])
			}
			return some
		}
		for _, line := range sample(lines(uses)) {
			if status := compare(t, w, line); status != 0 {
				t.Errorf("%s: status %d under bubblewrap", line, status)
			}
		}
		for _, line := range sample(append(lines(misuses), commonMisuses(t)...)) {
			if compare(t, w, line) == 0 {
				t.Errorf("%s: succeeds under bubblewrap", line)
			}
		}
		for _, line := range lines(byCaller) {
			compare(t, w, line)
		}
	})
}

// pieces are what random cases are made of. A capital word has the choices below.
var pieces = lines(`
--bind SOURCE DEST
--ro-bind SOURCE DEST
--dev-bind SOURCE DEST
--bind-try missing DEST
--ro-bind-try SOURCE DEST
--dev-bind-try SOURCE DEST
--bind-fd <top DEST
--ro-bind-fd <file DEST
--dir DEST
--perms MODE --dir DEST
--tmpfs DEST
--size 65536 --perms MODE --tmpfs DEST
--symlink DEST DEST
--file <file DEST
--perms MODE --file <file DEST
--perms MODE --bind-data <file /data/ONCE
--ro-bind-data <file /a/ONCE
--chmod MODE DEST
--tmpfs /b --remount-ro /b
--remount-ro DEST
--proc /proc
--dev /dev
--dev /a/dev
--unshare-ipc --mqueue /queues
--overlay-src dir --tmp-overlay DEST
--overlay-src dir --overlay-src top --ro-overlay DEST
--unshare-all
--unshare-user
--unshare-pid
--unshare-net
--share-net
--unshare-cgroup
--unshare-pid --as-pid-1
--unshare-uts --hostname NAME
--unshare-user --uid ID
--unshare-user --gid ID
--unshare-user --disable-userns
--cap-add CAP
--cap-drop ALL
--unshare-user --cap-drop CAP
--add-seccomp-fd <no-sysinfo
--setenv NAME DEST
--unsetenv NAME
--clearenv
--chdir DEST
--new-session
--die-with-parent
--sync-fd <file
--block-fd <file
--info-fd >
--json-status-fd >
--args <<--dir,/c/d,--setenv,A,b
--level-prefix
`)

var choices = map[string][]string{
	"SOURCE": {"dir", "dir", "top", "link", "dir/sub", "file", "/dev/null"},
	"DEST":   {"/", "/a", "/a", "/a/b", "/a/sub", "/a/down/x", "/a/file", "/b", "b/c/", "/b/../c", "/c/d/e", "/f", "/g", "/h/i"},
	"MODE":   {"0755", "0700", "0750", "0705", "1777", "2775", "0"},
	"NAME":   {"A", "HOME", "PWD", "TERM"},
	"ID":     {"0", "1", "1000"},
	"CAP":    {"CAP_KILL", "CAP_SYS_ADMIN", "CAP_DAC_OVERRIDE", "CAP_NET_RAW"},
}

func randomCase(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	words := []string{"--ro-bind", probe, "/probe"}
	for range 1 + random.IntN(9) {
		for _, word := range strings.Fields(pieces[random.IntN(len(pieces))]) {
			if options := choices[word]; options != nil {
				word = options[random.IntN(len(options))]
			}
			words = append(words, strings.Replace(word, "ONCE", fmt.Sprint("data", len(words)), 1))
		}
	}
	if slices.Contains(words, "/") { // the probe may be covered
		return strings.Join(words, " ") + " PROBE"
	}
	return strings.Join(words, " ") + " /probe"
}

// NSBOX_TEST_CASES asks for more cases than the default.
func TestRandomCases(t *testing.T) {
	needOracle(t)
	count, _ := strconv.Atoi(os.Getenv("NSBOX_TEST_CASES"))
	count = max(count, rig.Size(20, 150))
	asBoth(t, func(t *testing.T, w *rig.World) {
		t.Parallel()
		ran := 0
		for seed := range uint64(count) {
			if compare(t, w, randomCase(seed)) == 0 {
				ran++
			}
		}
		if ran < count/2 {
			t.Errorf("only %d of %d cases reached the probe", ran, count)
		}
	})
}
