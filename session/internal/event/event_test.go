package event

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/words"
)

func recorded(t *testing.T, state string) []Event {
	t.Helper()
	events, err := (&Reader{Path: Path(state, "box")}).Next()
	if err != nil {
		t.Fatal(err)
	}
	return events
}

func TestAFloodOfOneKindLeavesRoomForTheOthers(t *testing.T) {
	state, heard := t.TempDir(), 0
	log := NewLog(func(Event) { heard++ }, func(Event) {})
	log.Record(state, "box")
	for i := range 100_000 {
		log.Add(Event{Kind: Refused, Subject: fmt.Sprint(i / 2)})
	}
	log.Add(Event{Kind: KeyUsed, Text: "a login"})
	log.Close()
	events := recorded(t, state)
	if last := events[len(events)-2:]; last[0].Kind != Limit || last[1].Text != "a login" {
		t.Errorf("the record ends in %+v", last)
	}
	if events[0].Subject == events[1].Subject || heard > 20_000 || len(log.seen) > 20_000 {
		t.Errorf("%d events were passed on, and the first are %+v", heard, events[:2])
	}
}

func TestNoticesForTheExitWait(t *testing.T) {
	var shown []string
	log := NewLog(func(Event) {}, func(e Event) { shown = append(shown, hint.Text(e.Message())) })
	log.SayAtExit(nil, hint.Errorf("later").Hint("fix"))
	log.Say(errors.New("now"))
	log.Add(Event{Kind: Connected, Text: "never"})
	log.Close()
	if want := []string{"now", "later\nhint: fix"}; !slices.Equal(shown, want) {
		t.Errorf("got %q, want %q", shown, want)
	}
}

func TestPruningSparesTheLatestAndTheLiving(t *testing.T) {
	state := t.TempDir()
	for i := range 30 {
		record, err := create(state, fmt.Sprint(i))
		if err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(record.Name(), time.Time{}, time.Unix(int64(1000+i), 0)); err != nil {
			t.Fatal(err)
		}
		defer record.Close()
		if i > 0 {
			record.Close()
		}
	}
	prune(filepath.Join(state, folder), 2)
	left, _ := filepath.Glob(Path(state, "*"))
	if want := []string{Path(state, "0"), Path(state, "28"), Path(state, "29")}; !slices.Equal(left, want) {
		t.Errorf("got %q, want %q", left, want)
	}
}

// Whatever a crash has left in a record, the next line reads.
func FuzzReader(f *testing.F) {
	f.Add([]byte(`{"time":"2020-01-01T00:00:00Z","kind":"sta`), "caf\xe9")
	f.Fuzz(func(t *testing.T, torn []byte, value string) {
		state := t.TempDir()
		if err := errors.Join(os.Mkdir(filepath.Join(state, folder), 0o700), os.WriteFile(Path(state, "box"), append(torn, '\n'), 0o600),
			Append(state, "box", Event{Kind: Queued, Grant: &Option{"ro", words.Exact(value)}})); err != nil {
			t.Fatal(err)
		}
		events := recorded(t, state)
		if got := events[len(events)-1].Grant; string(got.Value) != value {
			t.Errorf("got %q", got.Value)
		}
	})
}

// Wherever a crash cuts an event, the one that is appended after it is read.
func FuzzWholeEvent(f *testing.F) {
	f.Add(`{"time":"x"}`, uint8(40))
	f.Fuzz(func(t *testing.T, text string, cut uint8) {
		line := encode(Event{Kind: Refused, Text: text, Ref: &Ref{From: text}})
		line = line[:len(line)-1]
		got, kind := wholeEvent(slices.Concat(line[:min(int(cut), len(line))], line))
		if string(got) != string(line) || Kind(kind) != Refused {
			t.Errorf("got %q of the kind %q", got, kind)
		}
		wholeEvent([]byte(text))
	})
}

func TestWhatIsSaidOnce(t *testing.T) {
	shown := ""
	log := NewLog(func(Event) {}, func(e Event) { shown += e.Text })
	for range 2 {
		log.Say(errors.New("a"))
		log.SayOnce(errors.New("b"))
		log.SayAtExit(errors.New("b"))
	}
	if log.Close(); shown != "abab" {
		t.Errorf("got %q", shown)
	}
}
