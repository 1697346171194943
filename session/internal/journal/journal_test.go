package journal

import (
	"strconv"
	"testing"
)

func TestFloodIsBoundedAndSparesOtherKinds(t *testing.T) {
	var j Journal
	j.Add(Event{Kind: Reverted, Waiting: true})
	for i := range 10 * maxPerKind {
		for range 2 {
			j.Add(Event{Kind: Refused, Option: "allow-host", Value: strconv.Itoa(i), Waiting: true})
		}
	}
	all := j.Since(0)
	if len(all) != 1+maxPerKind || all[0].Kind != Reverted || all[maxPerKind].Number != 1+10*maxPerKind {
		t.Fatalf("%d events, from %+v to %+v", len(all), all[0], all[len(all)-1])
	}
	j.Settle(func(e Event) bool { return e.Kind == Refused })
	if waiting := j.Waiting(); len(waiting) != 1 || len(j.Since(all[maxPerKind-1].Number)) != 1 {
		t.Errorf("waiting: %+v", waiting)
	}
}
