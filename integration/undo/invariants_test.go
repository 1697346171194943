//go:build linux

package undo

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// A sight is a checkout at one time.
type sight struct {
	files                  map[string]string
	branch, commit, status string
	stashes                []string // that were made on the branch
}

func (s sight) String() string { return fmt.Sprint(s.files, s.branch, s.commit, s.status, s.stashes) }

// A version is a sight that a session of its checkout began with.
type version struct {
	sight
	at, id int
}

// check looks at each checkout as its user would. It fails if git finds damage, or runs a plant.
func (m *model) check() {
	m.T.Helper()
	script := `git -C "$HOME/work/app" fsck --no-dangling >&2; git -C "$HOME/work/app" stash list --format='%H %gs'`
	for _, dir := range m.checkouts {
		script += "; echo ---; git -C " + dir + " status --porcelain=v2 --branch"
	}
	parts := strings.Split(m.Sh(script).OK().Omits("error", "missing").Stdout, "---\n")
	if m.Exists("~/ran") {
		m.T.Fatal("the host's git ran what a box had planted")
	}
	m.now = nil
	for i, dir := range m.checkouts {
		lines := strings.SplitN(parts[i+1], "\n", 3)
		s := sight{files: map[string]string{}, status: lines[2], commit: strings.TrimPrefix(lines[0], "# branch.oid "),
			branch: strings.TrimPrefix(lines[1], "# branch.head ")}
		for stash := range strings.Lines(parts[0]) {
			if strings.Contains(stash, " "+s.branch+":") {
				s.stashes = append(s.stashes, stash)
			}
		}
		for _, glob := range []string{"/a", "/f*", "/d/b"} {
			found, _ := filepath.Glob(dir + glob)
			for _, path := range found {
				content, err := os.ReadFile(path)
				rig.Check(m.T, err)
				s.files[path] = string(content)
			}
		}
		m.now = append(m.now, s)
	}
	if len(m.versions) > 0 {
		m.checkKept(m.versions[m.serial%len(m.versions)])
	}
}

// record notes that the latest session of a checkout began with what the last check saw.
func (m *model) record(at int) version {
	v := version{m.now[at], at, m.latest(m.checkouts[at])}
	m.versions = append(m.versions, v)
	return v
}

func (m *model) latest(project string) int {
	var list []session
	rig.Check(m.T, json.Unmarshal([]byte(m.Nsbox("sessions", "--json", "--project", project).OK().Stdout), &list))
	return list[0].ID
}

func (m *model) objects() string {
	return m.Sh(`git cat-file --batch-all-objects --batch-check='%(objectname)'`).OK().Stdout
}

// checkKept finds each file of a version, and the main checkout's commit, in the checkout or else in the diff.
func (m *model) checkKept(v version) {
	m.T.Helper()
	now := m.now[v.at]
	if maps.Equal(now.files, v.files) && now.commit == v.commit {
		return
	}
	diff := m.Nsbox("diff", "--project", m.checkouts[v.at], "--session", fmt.Sprint(v.id)).OK()
	for path, content := range v.files {
		if now.files[path] != content {
			diff.Says("\n-" + content)
		}
	}
	if v.at == 0 && now.branch == v.branch && now.commit != v.commit {
		diff.Says("refs/heads/" + v.branch + ": " + v.commit[:12])
	}
}

// checkBack fails unless a checkout has the files of a version and, if its repository was undone too, all the rest.
func (m *model) checkBack(v version, withGit bool) {
	m.T.Helper()
	now := m.now[v.at]
	sameGit := now.branch == v.branch && now.commit == v.commit && slices.Equal(now.stashes, v.stashes)
	if !maps.Equal(now.files, v.files) || withGit && !sameGit {
		m.T.Fatalf("the checkout is\n%v\nwant\n%v", now, v.sight)
	}
}

// undoing runs an undo in a checkout, and checks what any undo promises.
func (m *model) undoing(at int, run func() (output string)) {
	before, objects := m.now, m.objects()
	m.serial++
	if strings.Contains(run(), "takes this back") {
		m.versions = append(m.versions, version{at: at, sight: before[at], id: m.latest(m.checkouts[at])})
	}
	m.check()
	for other := range m.checkouts {
		was, now := before[other], m.now[other]
		// A stash that was dropped comes back, since the box could have dropped it.
		now.stashes = slices.DeleteFunc(slices.Clone(now.stashes), func(s string) bool { return !slices.Contains(was.stashes, s) })
		if at == 0 && other == 2 && len(now.files) > len(was.files) { // and so does a file that it could reach
			now.files, now.status = maps.Clone(now.files), was.status
			maps.DeleteFunc(now.files, func(path, _ string) bool { return was.files[path] == "" })
		}
		if other != at && now.String() != was.String() {
			m.T.Fatalf("the undo changed %s from\n%v\nto\n%v", m.checkouts[other], was, now)
		}
	}
	after := m.objects()
	for id := range strings.Lines(objects) {
		if !strings.Contains(after, id) {
			m.T.Fatalf("the undo removed the object %s", id)
		}
	}
}
