package refs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// HasStash reports whether a list has the stash, under any message.
func HasStash(list []Entry, stash Entry) bool {
	return slices.ContainsFunc(list, func(e Entry) bool { return e.ID == stash.ID })
}

// withRestoredStashes adds the snapshot's stashes that git could not list while their objects were gone.
func (w Work) withRestoredStashes(ctx context.Context) (list []Entry) {
	for _, stash := range w.Read(ctx, w.Snapshot).Stashes {
		if HasStash(w.Stashes, stash) || !HasStash(w.SeenStashes, stash) {
			list = append(list, stash)
		}
	}
	for _, stash := range w.Stashes {
		if !HasStash(list, stash) {
			list = append(list, stash)
		}
	}
	return list
}

// setStashes makes the list of stashes equal to wanted. It adds before it drops, so that a kill loses no stash.
func (m *mover) setStashes(ctx context.Context, wanted, dropped []Entry, bad map[string]bool) error {
	list := readStashes(ctx, m.Repository)
	keep := map[int]bool{}
	for i, stash := range list {
		if dropped != nil && !HasStash(dropped, stash) {
			keep[i] = true
		}
	}
	next := 0
	for _, stash := range wanted {
		if bad[stash.ID] {
			m.refused = append(m.refused, "the stash "+stash.ID)
			continue
		}
		at := slices.IndexFunc(list[next:], func(e Entry) bool { return e.ID == stash.ID })
		if at < 0 {
			message := cmp.Or(strings.ReplaceAll(stash.Message, "\x00", ""), m.message)
			if _, err := m.Run(ctx, "", "update-ref", "--create-reflog", "-m", message, Stash, stash.ID); err != nil {
				return err
			}
			at, list = len(list)-next, append(list, stash)
		}
		keep[next+at], next = true, next+at+1
	}
	if len(keep) == 0 {
		return m.transact(ctx, []string{"delete " + Stash + "\x00\x00"})
	}
	for i := range list { // from the oldest, so that the others keep their numbers
		if keep[i] {
			continue
		}
		if _, err := m.Run(ctx, "", "reflog", "delete", "--updateref", "--rewrite", fmt.Sprintf("%s@{%d}", Stash, len(list)-1-i)); err != nil {
			return err
		}
	}
	return nil
}
