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

// maxFetches bounds the lines of reflogs that count. An earlier fetch only costs a question.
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
	tips     map[string]string
	fetches  []update      // the user's, oldest first
	moves    []event.Event // the boxes'
	fromHere []string      // commits that may have been here before a remote had them
}

// readRemotes finds no fetch unless each ref that a box could move is an event.
func (r *Review) readRemotes(gitDir string) (m remotes) {
	if r.session.options.Moves == nil || len(r.killed) > 0 || !slices.Contains(r.record.skipped, ".git") {
		return m
	}
	// A fetch writes a loose ref. Beneath one, a box can change a packed ref without an event.
	m.tips = looseRefs(gitDir, "refs/remotes")
	maps.DeleteFunc(m.tips, func(name, id string) bool {
		return !refs.IsObjectID(id) || strings.HasSuffix(name, ".lock") || slices.Contains(r.record.tips, id)
	})
	if len(m.tips) == 0 {
		return m
	}
	began := time.Unix(0, r.session.began)
	logs := map[string][]update{}
	for name := range m.tips {
		log, _ := safefs.ReadFile(safefs.Cwd, filepath.Join(gitDir, "logs", name), maxFile) // without it, no fetch counts
		logs[name] = updatesOf(name, string(log.Data), began.Unix())
	}
	events, complete := r.session.options.Moves(gitDir, began) // after the files, so that no change falls between the two
	if !complete {
		return m
	}
	m.fromHere = slices.Clone(r.record.foreign)
	for name, tip := range m.tips {
		if slices.ContainsFunc(events, func(e event.Event) bool { return strings.EqualFold(e.Subject, name) }) {
			m.fromHere = append(m.fromHere, tip)
			continue
		}
		for _, u := range logs[name] {
			if u.isFetch {
				m.fetches = append(m.fetches, u)
			} else {
				m.fromHere = append(m.fromHere, u.to)
			}
		}
	}
	slices.SortStableFunc(m.fetches, func(a, b update) int { return cmp.Compare(a.second, b.second) })
	m.fetches = m.fetches[max(0, len(m.fetches)-maxFetches):]
	m.moves = slices.DeleteFunc(events, func(e event.Event) bool { return e.Ref == nil || !refs.IsObjectID(e.Ref.To) })
	return m
}

// addFetched adds to had, and to the record, what the user has fetched, unless it contains a new commit from here.
// A commit of the user's own is one too, since it may have taken in what a box wrote or staged.
func (r *Review) addFetched(h *history, had map[string]bool, m remotes) {
	for _, u := range m.fetches {
		// A box may have written the reflog in an earlier session, so only what the ref itself leads to can count.
		if had[u.to] || !h.reach([]string{m.tips[u.ref]}, maxHistory, had)[u.to] {
			continue
		}
		fromHere := append([]string{""}, m.fromHere...)
		for _, e := range m.moves {
			if e.Time.Unix() <= u.second { // a later move can only build on the fetch
				fromHere = append(fromHere, e.Ref.To)
			}
		}
		brought, suspect := h.reach([]string{u.to}, maxHistory, had), h.reach(fromHere, maxHistory, had)
		// A commit that cannot be read could hide one of a box's.
		if !slices.ContainsFunc(slices.Collect(maps.Keys(brought)), func(id string) bool { return !had[id] && (suspect[id] || h.objects[id] == "") }) {
			maps.Copy(had, brought)
			r.record.tips, r.unsaved = append(r.record.tips, u.to), true
		}
	}
	slices.Sort(r.record.tips)
}
