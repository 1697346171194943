package control

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"syscall"
	"testing"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/frame"
)

// A request of any bytes is refused, or reaches its handler as a value that survives another trip.
func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		`{"Op":"start","Body":{"Args":["\"sh\"","\"\\xff\""],"Dir":"\"/\""}}`, `{"Op":"start","Body":{"Args":["bare"]}}`,
		`{"Op":"allow","Body":{"Options":[{"Name":"ro","Value":"\"x\""}]}}`, `{"Op":"wait","Body":1e99}`, `{"Op":"news"}`, `[`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		request, err := read(bytes.NewReader(frame.Of(data)))
		if err != nil {
			return
		}
		served := false
		handlers := []Handler{
			Start.Handle(func(_ *Call, c Command) (int64, error) {
				served = true
				var again Command
				if text, err := json.Marshal(c); err != nil || json.Unmarshal(text, &again) != nil || !slices.Equal(c.Args, again.Args) {
					t.Errorf("%q came back as %q", c.Args, again.Args)
				}
				return 0, nil
			}),
			Allow.Handle(func(*Call, Grant) ([]Notice, error) { served = true; return nil, nil }),
			Wait.Handle(func(*Call, int64) (syscall.WaitStatus, error) { served = true; return 0, nil }),
		}
		if _, err := dispatch(handlers, &Call{}, request); served != (err == nil) {
			t.Errorf("served is %v, and the error is %v", served, err)
		}
	})
}

func TestAnErrorKeepsItsConditionsAndItsFix(t *testing.T) {
	for sent, wantAsking := range map[error]bool{hint.Reword(ErrAsking, "other words").Hint("wait"): true, hint.Errorf("%v", ErrAsking).Hint("wait"): false} {
		data, _ := json.Marshal(failure(sent))
		m, err := read(bytes.NewReader(frame.Of(data)))
		if got := m.err(); err != nil || errors.Is(got, ErrAsking) != wantAsking || hint.Text(got) != hint.Text(sent) {
			t.Errorf("%q came back as %q, %v", sent, got, err)
		}
	}
}
