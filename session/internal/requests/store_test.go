package requests

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/state"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func states(t *testing.T, s Store) map[string]State {
	t.Helper()
	all, err := s.All()
	must(t, err)
	found := map[string]State{}
	for _, r := range all {
		found[r.Subject] = r.State
	}
	return found
}

func TestOnlyAnAnswerAboutTheUsersSetUpHoldsForOtherProjects(t *testing.T) {
	one := Store{t.TempDir(), "/one"}
	must(t, one.Answer(t.Context(), ForOption("ro", "/own", ""), true))
	must(t, one.Answer(t.Context(), ForOption("ro", "/no\xff", ""), false))
	must(t, one.Answer(t.Context(), New(Request{Kind: Path, Subject: "/tools", Option: "ro", Value: "/tools", Everywhere: true}), true))
	if got, want := states(t, one), (map[string]State{"/own": Allowed, "/no\xff": Denied, "/tools": Allowed}); !maps.Equal(got, want) {
		t.Errorf("the project has %q", got)
	}
	if got := states(t, Store{one.StateDir, "/two"}); !maps.Equal(got, map[string]State{"/tools": Allowed}) {
		t.Errorf("another has %q", got)
	}
}

func TestRacingFloodsKeepAnswersAndHeldFiles(t *testing.T) {
	s := Store{t.TempDir(), "/one"}
	must(t, s.Answer(t.Context(), ForOption("allow-host", "no.test", ""), false))
	var boxes sync.WaitGroup
	for box := range 4 {
		boxes.Go(func() {
			for i := range 40 {
				_, host := s.Add(t.Context(), ForOption("allow-host", fmt.Sprintf("%d.%d.test", box, i), ""))
				_, held := s.Add(t.Context(), New(Request{Kind: Held, Subject: fmt.Sprint(box, "/", i)}))
				if err := errors.Join(host, held); err != nil {
					t.Error(err)
				}
			}
		})
	}
	boxes.Wait()
	if got := states(t, s); len(got) != 1+maxRefusals+4*40 || got["no.test"] != Denied {
		t.Errorf("%d requests are left, and the no is %q", len(got), got["no.test"])
	}
}

func TestADamagedFileIsNotOverwritten(t *testing.T) {
	s := Store{t.TempDir(), "/one"}
	must(t, state.WriteFile(s.path(false), []byte("nsbox-requests 2\n")))
	if _, err := s.Add(t.Context(), ForOption("ro", "/x", "")); err == nil || !strings.Contains(err.Error(), "another format") {
		t.Errorf("got %v", err)
	}
}

func TestRevokingKeepsTheUsersOwnLines(t *testing.T) {
	for name, text := range map[string]string{
		"one line": "# '/a' is mine\nro = ['/a/b', '/a']\nrw = [\"/a\"]\nhost-port = [80, 8080]\n",
		"Windows":  "\ufeff# '/a' is mine\r\nrw = '/a'\r\nro = [\r\n  \"/a\" , \r\n\r\n  \"/a/b\"\r\n]\r\nhost-port = [8080, 80]\r\n",
	} {
		s := Store{t.TempDir(), "/one"}
		path := config.GrantsPath(s.StateDir, s.Project)
		must(t, state.WriteFile(path, []byte(text)))
		for _, r := range []Request{ForOption("ro", "/a", ""), ForOption("host-port", "80", "")} {
			r.State = Allowed
			must(t, s.Forget(t.Context(), r))
		}
		left, err := config.SavedGrants(s.StateDir, s.Project)
		must(t, err)
		if after, _ := os.ReadFile(path); fmt.Sprint(left) != "[{host-port 8080} {ro /a/b} {rw /a}]" || !bytes.Contains(after, []byte("# '/a' is mine")) {
			t.Errorf("%s: %v in %q", name, left, after)
		}
	}
}

// A grant that could be saved can be revoked, and leaves the others as they were.
func FuzzSaveAndRevoke(f *testing.F) {
	f.Add("/a", `/a", "/b`)
	f.Add("]\nrw = ['/']", "<'\\")
	f.Fuzz(func(t *testing.T, kept, revoked string) {
		s, r := Store{t.TempDir(), "/one"}, ForOption("ro", revoked, "")
		if kept == revoked || s.Answer(t.Context(), ForOption("ro", kept, ""), true) != nil || s.Answer(t.Context(), r, true) != nil {
			t.Skip("no config can hold that")
		}
		r.State = Allowed
		must(t, s.Forget(t.Context(), r))
		if left, err := config.SavedGrants(s.StateDir, s.Project); !slices.Equal(left, []config.Grant{{Name: "ro", Value: kept}}) {
			t.Errorf("got %q, %v", left, err)
		}
	})
}
