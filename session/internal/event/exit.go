package event

import "fmt"

// exitLines is the length of a usual exit.
const exitLines = 3

// exitScreen fits the messages of an exit into a few lines. Only those marked
// [IfRoom] are ever left out, so an unusual exit can be longer.
type exitScreen struct {
	room int    // the lines that are left
	rest string // the command that shows what is left out
}

// fit returns the events to show now. Unless this is the last call, those marked [IfRoom]
// are returned as later, since only then is it known how much room there is.
func (s *exitScreen) fit(events []Event, last bool) (now, later []Event) {
	var optional []Event
	for _, e := range events {
		if e.Show == IfRoom {
			optional = append(optional, e)
		} else {
			now = append(now, e)
		}
	}
	room, leftOut := s.room, 0
	if last {
		// The first ones are left out, since later messages tend to sum them up.
		leftOut = max(0, len(optional)-max(0, room-len(now)))
		now = append(optional[leftOut:], now...)
	} else {
		room, later = room-1, optional // more may come
	}
	lines := len(now)
	for _, e := range now {
		if e.Hint != "" {
			lines++
		}
	}
	if lines > room { // each hint joins its line
		lines = len(now)
		for i, e := range now {
			if e.Hint != "" {
				now[i].Text, now[i].Hint = e.Text+"; "+e.Hint, ""
			}
		}
	}
	s.room -= lines
	if more := fmt.Sprintf("%s has %d more", s.rest, leftOut); leftOut > 0 && len(now) < exitLines {
		now = append([]Event{{Text: more}}, now...)
	} else if leftOut > 0 {
		now[0].Text += " (" + more + ")"
	}
	return now, later
}
