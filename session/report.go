package session

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/gitguard"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/netlog"
	"github.com/nsbox/nsbox/session/internal/snapshot"
)

// maxRisky bounds the files that the report at exit names.
const maxRisky = 100

func (r *run) reportErrors(errs ...error) {
	for _, err := range errs {
		if err != nil {
			r.notify(err.Error())
		}
	}
}

func (r *run) reportFindings(prefix string, findings []gitguard.Finding) {
	for i, finding := range findings {
		notice := "git guard: " + prefix + finding.String()
		if i == len(findings)-1 && slices.ContainsFunc(findings, func(f gitguard.Finding) bool { return f.Reverted }) {
			notice += "\nhint: if that was you, repeat it now that no box runs, or use --git rw"
		}
		r.notify(notice)
	}
}

// reportLeftOut names, once, the files that undo will not bring back.
func (r *run) reportLeftOut(all []snapshot.Omission) {
	large := slices.DeleteFunc(slices.Clone(all), func(o snapshot.Omission) bool { return !o.New || o.Reason != snapshot.TooLarge })
	if len(large) > 0 {
		r.notify(fmt.Sprintf("the snapshot leaves out %s\nhint: to include larger files, set max-file-size in %s", omissions(large), r.configPath))
	}
}

func omissions(list []snapshot.Omission) string {
	var names []string
	for _, o := range list {
		names = append(names, fmt.Sprintf("%q (%v)", o.Path, o.Reason))
	}
	return some(names)
}

func (r *run) reportChanges(s snapshot.Summary, prefix, options string) {
	if s.Empty() {
		return
	}
	if len(s.Risky) > 0 {
		var names []string
		for _, path := range s.Risky[:min(len(s.Risky), maxRisky)] {
			names = append(names, strconv.Quote(path))
		}
		if more := len(s.Risky) - len(names); more > 0 {
			names = append(names, fmt.Sprint("and ", more, " more"))
		}
		r.notify(prefix + "review these, which make tools on the host run commands: " + strings.Join(names, ", "))
	}
	if len(s.Lost) > 0 {
		r.notify(prefix + "gone or changed, and not in the snapshot: " + omissions(s.Lost))
	}
	if s.Counts != (snapshot.Counts{}) {
		r.notify(fmt.Sprintf("%s\nhint: nsbox diff%s shows it, and nsbox undo%[2]s takes it back", prefix+counts(s.Counts), options))
	}
}

func counts(c snapshot.Counts) string {
	if c.Git > 0 && c == (snapshot.Counts{Git: c.Git}) {
		return plural(c.Git, "file") + " changed in .git"
	}
	text := fmt.Sprintf("%s changed, %d added, %d deleted", plural(c.Changed, "file"), c.Added, c.Deleted)
	if c.Git > 0 {
		text += fmt.Sprintf(", and %d in .git", c.Git)
	}
	return text
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// onNetEvent tells of a taken port at once, since the user's browser would
// reach another server. The rest waits, so as not to garble an agent's screen.
func (r *run) onNetEvent(e nsbox.NetEvent) {
	if r.network.Record(e) && e.Kind == nsbox.NetPortTaken {
		r.notify(fmt.Sprintf("port %d of the box cannot appear on the host: %s\nhint: free that port, or have the server use another", e.Port, e.Reason))
	}
}

func (r *run) reportNetwork() {
	var refused, options []string
	for _, e := range r.network.Problems {
		switch {
		case e.Kind == nsbox.NetLimit:
			r.notify("the network refused the box: " + e.Reason)
		case e.Kind == nsbox.NetFailed && e.Host == "" && e.Port == 0:
			r.notify(e.Reason)
		case e.Kind == nsbox.NetFailed:
			r.notify(fmt.Sprintf("cannot reach %s: %s", netlog.Address(e), e.Reason))
		case e.Kind == nsbox.NetRefused && e.Rule == "":
			r.notify(fmt.Sprintf("refused %s: %s", netlog.Address(e), e.Reason))
		case e.Kind == nsbox.NetRefused:
			refused, options = append(refused, netlog.Address(e)), append(options, "--allow-host "+hostpath.Quote(e.Rule))
		}
	}
	if r.network.Dropped > 0 {
		r.notify(fmt.Sprintf("%d more refusals are not listed\nhint: see %s", r.network.Dropped, hostpath.Quote(r.network.Path)))
	}
	if len(refused) > 0 {
		r.notify("refused " + strings.Join(refused, ", ") + "\nhint: allow what you trust: " + strings.Join(options, " "))
	}
	if r.network.Err != nil {
		r.notify("the log of connections is incomplete: " + r.network.Err.Error())
	}
}
