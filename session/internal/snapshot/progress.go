package snapshot

import "time"

// Progress is how far a walk of the project has come.
type Progress struct {
	Files int64 // names seen
	Bytes int64 // content read
	Done  bool
}

func (w *walker) reportProgress() (stop func()) {
	report := w.store.opts.Progress
	if report == nil {
		return func() {}
	}
	stopped, quiet := make(chan struct{}), make(chan struct{})
	timer := time.AfterFunc(time.Second, func() {
		defer close(quiet)
		for {
			report(Progress{Files: w.entries.Load(), Bytes: w.read.Load()})
			select {
			case <-time.After(200 * time.Millisecond):
			case <-stopped:
				report(Progress{w.entries.Load(), w.read.Load(), true})
				return
			}
		}
	})
	return func() {
		if !timer.Stop() {
			close(stopped)
			<-quiet
		}
	}
}
