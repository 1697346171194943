//go:build linux

package poll

import (
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestACheckRunsForItsOwnNamesOnly(t *testing.T) {
	dir, runs := t.TempDir(), make(chan string, 10)
	var w Watcher
	defer w.Close()
	for _, name := range []string{"file", "another check's"} {
		c := w.Add(Never, nil, func(*Check) time.Duration { runs <- name; return Never })
		if added, all := c.Watch([]string{dir, dir + "/missing"}, name); !added || !all {
			t.Fatalf("the first watch: added is %v, and all is %v", added, all)
		}
		if added, _ := c.Watch([]string{dir}, name); added {
			t.Fatal("the same watch counts as new")
		}
	}
	expect := func(want string, within time.Duration) {
		t.Helper()
		got := ""
		select {
		case got = <-runs:
		case <-time.After(within):
		}
		if got != want {
			t.Fatalf("the check for %q ran, want %q", got, want)
		}
	}
	if err := os.WriteFile(dir+"/other", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	expect("", 50*time.Millisecond)
	if err := os.Rename(dir+"/other", dir+"/file"); err != nil {
		t.Fatal(err)
	}
	expect("file", time.Minute)
	expect("", 50*time.Millisecond)
}

func TestAWakeDuringARunIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Watcher
		runs := make(chan time.Duration, 10)
		began := time.Now()
		c := w.Add(time.Second, nil, func(*Check) time.Duration {
			runs <- time.Since(began)
			time.Sleep(2 * time.Second)
			return 10 * time.Second
		})
		time.Sleep(2 * time.Second)
		c.Wake()
		c.Wake()
		time.Sleep(18 * time.Second)
		w.Close()
		time.Sleep(time.Minute)
		for _, want := range []time.Duration{1, 3, 15} {
			if got := <-runs; got != want*time.Second {
				t.Errorf("a run began after %v, want %d seconds", got, want)
			}
		}
		if len(runs) > 0 {
			t.Error("a check ran after Close")
		}
	})
}
