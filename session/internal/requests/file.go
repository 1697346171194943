package requests

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
	"github.com/nsbox/nsbox/session/internal/words"
)

// A file of requests is this line, and then a JSON array.
const (
	header      = "nsbox-requests 1\n"
	maxFileSize = 64 << 20
)

// stored is a request in its file, where a path keeps its exact bytes.
type stored struct {
	Request
	Subject words.Exact `json:"subject"`
	Value   words.Exact `json:"value,omitempty"`
}

func (s Store) path(everywhere bool) string {
	name := state.ProjectName(state.Key(s.StateDir, s.Project))
	if everywhere {
		name = "everywhere"
	}
	return filepath.Join(s.StateDir, "requests", name)
}

// read returns nothing if there is no file.
func read(path string) ([]Request, error) {
	data, err := state.ReadFile(path, unix.O_NOFOLLOW, maxFileSize)
	if safefs.Missing(err) || err == nil && len(data) == 0 { // it can be empty after a power cut
		return nil, nil
	}
	var entries []stored
	if body, ok := bytes.CutPrefix(data, []byte(header)); ok {
		err = json.Unmarshal(body, &entries)
	} else if err == nil {
		err = errors.New("it has another format")
	}
	if err != nil {
		return nil, hint.Errorf("cannot read the requests in %q: %w", path, err).Hint("upgrade nsbox, or remove that file to be asked again")
	}
	list := make([]Request, len(entries))
	for i, entry := range entries {
		list[i] = entry.Request
		list[i].Subject, list[i].Value = string(entry.Subject), string(entry.Value)
	}
	return list, nil
}

// update changes a file under a lock, and writes it only if change has altered the list.
func (s Store) update(ctx context.Context, everywhere bool, change func([]Request) ([]Request, error)) error {
	path := s.path(everywhere)
	unlock, err := state.LockFolder(ctx, filepath.Dir(path))
	if err != nil {
		return err
	}
	defer unlock()
	before, err := read(path)
	if err != nil {
		return err
	}
	after, err := change(slices.Clone(before))
	if err != nil || slices.Equal(before, after) {
		return err
	}
	entries := make([]stored, len(after))
	for i, r := range after {
		entries[i] = stored{r, words.Exact(r.Subject), words.Exact(r.Value)}
	}
	body, _ := json.MarshalIndent(entries, "", "\t") // no field can fail
	if len(body) > maxFileSize-len(header) {
		return hint.Errorf("the requests in %q would take over %d MiB", path, maxFileSize>>20).Hint("answer or revoke some: nsbox allow --list")
	}
	return state.WriteFile(path, append([]byte(header), body...))
}
