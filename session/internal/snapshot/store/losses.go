package store

import (
	"slices"
	"strconv"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Losses are the sessions that retention dropped although they may have held the only copy of something.
type Losses struct {
	TooMany, TooLarge []int
	Thinned           []int // only their turns and ends were dropped
}

// Notes tell the user of the losses.
func (l Losses) Notes() (notes []hint.Message) {
	tell := func(ids []int, what, key string) {
		var names []string
		for _, id := range slices.Sorted(slices.Values(ids)) {
			names = append(names, strconv.Itoa(id))
		}
		if len(ids) > 1 {
			what += "s"
		}
		if len(ids) > 0 {
			notes = append(notes, hint.Errorf("dropped %s %s, to stay within %s", what, words.Some(names), key))
		}
	}
	tell(l.TooMany, "session", "keep-sessions")
	tell(l.TooLarge, "session", "keep-size")
	tell(l.Thinned, "all but the start of session", "keep-size")
	return notes
}
