package snapshot

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/scope"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A span is the time from one checkpoint to the next.
type span struct {
	store.Checkpoint
	to    time.Time
	whose compare.Reason // why its changes are not the agent's; empty if the agent was at work

	gaps        []store.Gap // the times in the whole session at which no tool call ran
	interrupted bool        // the agent was at work until the next prompt, or until the session's end
	movedRefs   bool        // the box moved a ref in it
}

// spansOf divides a session into spans, from one checkpoint up to a time, which is zero for the present. Each of the
// other sessions that began and ended within one span of the agent's work gets a span of its own.
func spansOf(r store.Record, from store.Checkpoint, to time.Time, others []store.Record) []span {
	to = cmp.Or(to, time.Now())
	rests := map[store.Mark]compare.Reason{store.Stop: compare.ByUser, store.Suspend: compare.ByUser, store.Linger: compare.MayBeBackground}
	var all []span
	for _, c := range append([]store.Checkpoint{r.Start()}, r.Marks...) {
		if c.Turn >= from.Turn && c.Time.Before(to) {
			all = append(all, span{Checkpoint: c, whose: rests[c.Mark], gaps: r.Gaps})
		}
	}
	if from.Turn == 0 && len(r.Marks) > 0 && r.Marks[0].Mark == store.Prompt && knowsEnd(r, 1) {
		all[0].whose = compare.ByUser // the agent waited for its first prompt
	}
	for _, other := range others {
		end, stored := other.Final()
		at := sort.Search(len(all), func(i int) bool { return all[i].Time.After(other.Started) })
		if !stored || at == 0 || !end.Time.Before(to) || at < len(all) && all[at].Time.Before(end.Time) || all[at-1].whose != "" {
			continue
		}
		whose := compare.Overlapped
		if byNsbox(other) {
			whose = compare.ByUser
		}
		all = slices.Insert(all, at, span{Checkpoint: other.Start(), whose: whose}, span{Checkpoint: end, gaps: r.Gaps})
	}
	for i := range all {
		if all[i].to = to; i+1 < len(all) {
			all[i].to = all[i+1].Time
		}
		all[i].interrupted = all[i].whose == "" && (i+1 == len(all) || all[i+1].Mark == store.Prompt)
	}
	return all
}

// isQuiet reports whether no tool call ran in the span.
func (s span) isQuiet() bool {
	at := sort.Search(len(s.gaps), func(i int) bool { return s.gaps[i].From > s.Time.UnixNano() }) - 1
	return at >= 0 && s.gaps[at].To >= s.to.UnixNano()
}

// authorOf returns why a change in the span is not the agent's, or "" if it is. Now is the path's new node, and folder
// is the nearest folder above it that still exists. If the span has both tool calls and gaps, their times decide.
func (s span) authorOf(now, folder *tree.Node, inGit bool) compare.Reason {
	switch {
	case s.whose == compare.Overlapped && now == nil && !inGit:
		return "" // a file that either session deleted comes back, which harms neither
	case s.whose != "":
		return s.whose
	case inGit && s.movedRefs:
		return "" // nsbox brings a private repository's commits home between calls
	case s.isQuiet():
		return compare.BetweenCalls
	}
	// A snapshot has no change time for a link, or for what changed in the moment before it was taken.
	changed := cmp.Or(now, folder)
	when := cmp.Or(max(changed.Ctime, 0), changed.Mtime)
	at := sort.Search(len(s.gaps), func(i int) bool { return s.gaps[i].From > when }) - 1
	if when%int64(time.Second) == 0 { // the file system's clock may count only in twos of seconds
		when += 2 * int64(time.Second)
	}
	if at < 0 || when >= s.gaps[at].To || when < s.Time.UnixNano() {
		return ""
	}
	// A deleted file has no time, and its folder has only that of the last change in it. So a deletion counts as the
	// agent's, unless no call came before this gap, or the turn was interrupted in it and the user may have worked for hours.
	noCallBefore := s.gaps[at].From <= s.Time.UnixNano()
	if now == nil && !noCallBefore && (!s.interrupted || s.gaps[at].To < s.to.UnixNano()) {
		return ""
	}
	return compare.BetweenCalls
}

// agentsMoves returns the moves of refs that a box made while its agent worked, and marks their spans.
func agentsMoves(moves []scope.Move, box string, spans []span) (own []scope.Move) {
	for _, m := range moves {
		at := sort.Search(len(spans), func(i int) bool { return spans[i].to.After(m.Time) })
		if m.Box == box && at < len(spans) && (spans[at].whose == "" || spans[at].whose == compare.Overlapped) {
			own, spans[at].movedRefs = append(own, m), true
		}
	}
	return own
}
