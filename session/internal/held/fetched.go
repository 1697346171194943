package held

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// What the user pulls while a box runs is the user's too. The reflogs of the remote-tracking refs show the
// fetches. A box can forge such a line, so a ref counts only if the events show that no box has moved it.

// maxFetches bounds the lines of reflogs that count. The user is asked about what an earlier fetch brought.
const maxFetches = 50

// An update is a line of a reflog.
type update struct {
	ref, to string
	second  int64
	isFetch bool
}

// updatesOf returns the lines of a reflog, which are "FROM TO NAME <MAIL> SECOND ZONE\tMESSAGE", from a second on.
func updatesOf(ref, log string, since int64) (list []update) {
	for line := range strings.Lines(log) {
		about, message, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(about); len(fields) > 3 && refs.IsObjectID(fields[1]) {
			if second, _ := strconv.ParseInt(fields[len(fields)-2], 10, 64); second >= since {
				list = append(list, update{ref, fields[1], second, strings.HasPrefix(message, "fetch") || strings.HasPrefix(message, "pull")})
			}
		}
	}
	return list
}

// remotes is what has become of the remote-tracking refs during a session.
type remotes struct {
	tips    map[string]string // by ref, the commits that the user did not have at the start
	fetches []update          // the user's, oldest first
	moves   []event.Event     // the boxes'
	local   []string          // commits that may have been made here rather than fetched
}

// readRemotes finds no fetch unless there is an event for every ref that a box has moved.
func readRemotes(s *store, session *Session) (m remotes) {
	if session.options.Moves == nil || !s.record.skipsOwnGit() {
		return m
	}
	// Only loose refs count. A fetch writes one, and a box can change the packed ref beneath it without an event.
	m.tips = looseRefs(s.commonGitDir(), "refs/remotes")
	maps.DeleteFunc(m.tips, func(name, id string) bool {
		return !refs.IsObjectID(id) || strings.HasSuffix(name, ".lock") || slices.Contains(s.record.tips, id)
	})
	if len(m.tips) == 0 {
		return m
	}
	began := time.Unix(0, session.began)
	logs := map[string][]update{}
	for name := range m.tips {
		log, _ := safefs.ReadFile(safefs.Cwd, filepath.Join(s.commonGitDir(), "logs", name), maxFile) // without it, no fetch counts
		logs[name] = updatesOf(name, string(log.Data), began.Unix())
	}
	events, complete := session.options.Moves(s.commonGitDir(), began) // after the files, so that no change falls between the two
	if !complete {
		return m
	}
	m.local = slices.Clone(s.record.foreign)
	for name, tip := range m.tips {
		if slices.ContainsFunc(events, func(e event.Event) bool { return strings.EqualFold(e.Subject, name) }) {
			m.local = append(m.local, tip)
			continue
		}
		for _, u := range logs[name] {
			if u.isFetch {
				m.fetches = append(m.fetches, u)
			} else {
				m.local = append(m.local, u.to)
			}
		}
	}
	slices.SortStableFunc(m.fetches, func(a, b update) int { return cmp.Compare(a.second, b.second) })
	m.fetches = m.fetches[max(0, len(m.fetches)-maxFetches):]
	m.moves = slices.DeleteFunc(events, func(e event.Event) bool { return e.Ref == nil || !refs.IsObjectID(e.Ref.To) })
	return m
}

// addFetched adds the commits of each fetch to the user's, and returns the tips of those fetches. It leaves out a fetch
// that contains a new local commit. That may be the user's own, but even so it can contain what a box wrote or staged.
func (m remotes) addFetched(h *history, users map[string]bool) (tips []string) {
	for _, u := range m.fetches {
		// A box may have written the reflog in an earlier session, so only what the ref itself leads to can count.
		if users[u.to] || !h.reach([]string{m.tips[u.ref]}, maxHistory, users)[u.to] {
			continue
		}
		local := slices.Clone(m.local)
		for _, e := range m.moves {
			if e.Time.Unix() <= u.second { // a later move can only build on the fetch
				local = append(local, e.Ref.To)
			}
		}
		fetched, suspect := h.reach([]string{u.to}, maxHistory, users), h.reach(local, maxHistory, users)
		isDoubtful := func(id string) bool { return !users[id] && (suspect[id] || h.objects[id] == "") } // an unreadable one could hide a box's
		if !slices.ContainsFunc(slices.Collect(maps.Keys(fetched)), isDoubtful) {
			maps.Copy(users, fetched)
			tips = append(tips, u.to)
		}
	}
	return tips
}
