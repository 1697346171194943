package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Widening is a setting of a project that gives the box more than the user's
// config does, or takes a protection from the user.
type Widening struct {
	Key    string
	Value  string // text is quoted, so it is safe on a terminal
	Effect string
}

func (w Widening) String() string { return w.Key + " = " + w.Value + ": " + w.Effect }

// Widenings lists what s, a project's settings, widens over user's. Where that
// depends on the profile or on flags, the setting counts as widening.
func (s *Settings) Widenings(user *Settings) []Widening {
	var all []Widening
	note := func(widens bool, key, value, effect string) {
		if widens {
			all = append(all, Widening{key, value, effect})
		}
	}
	each := func(key string, values []string, effect string) {
		for _, value := range values {
			note(true, key, strconv.Quote(value), effect)
		}
	}
	ports := func(key string, values []uint16, effect string) {
		for _, port := range values {
			note(true, key, fmt.Sprint(port), effect)
		}
	}

	each("ro", s.RO, "the box can read this host path")
	each("rw", s.RW, "the box can change this host path")
	each("hide", slices.DeleteFunc(slices.Clone(s.Hide), onlyHides), "can uncover what you hide, or cover a file outside the project")
	each("bin", s.Bin, "the box can run this program in allowlist mode")
	note(is(s.AllBins, true), "all-bins", "true", "turns the program allowlist off")
	note(is(s.StrictExec, false) && is(user.StrictExec, true), "strict-exec", "false", "the kernel no longer enforces the allowlist")
	note(is(s.HostProc, true) && !is(user.HostProc, true), "host-proc", "true", "the box sees the host's processes and their command lines")

	each("env", s.Env, "passes or sets a variable, which can reveal a secret or redirect the agent's login")
	each("env-file", s.EnvFile, "loads variables from this file, whatever it holds then")
	note(is(s.InheritEnv, true) && !is(user.InheritEnv, true), "inherit-env", "true", "the box gets all your variables")

	note(looser(s.Net, cmp.Or(user.EffectiveNet(), NetHost), NetNone, NetAllow, NetHost), "net", strconv.Quote(s.Net), "opens more of the network")
	each("allow-host", s.AllowHost, "the box can reach this host")
	ports("host-port", s.HostPort, "the box can reach this local service")
	ports("publish", s.Publish, "the box answers on this port of the host")
	each("secret", s.Secret, "the box can use this key")

	note(looser(s.Git, cmp.Or(user.Git, GitGuard), GitRO, GitGuard, GitRW), "git", strconv.Quote(s.Git), "the box can change more of the repository")
	note(is(s.Snapshot, false) && !is(user.Snapshot, false), "snapshot", "false", "changes cannot be undone")

	note(lifts(s.Timeout, user.Timeout), "timeout", show(s.Timeout), "raises your time limit")
	note(lifts(s.Pids, user.Pids), "pids", show(s.Pids), "raises your limit on processes")
	// Unset, /tmp still has a limit: half of the memory.
	note(lifts(s.TmpSize, user.TmpSize) || s.TmpSize != nil && *s.TmpSize > 1<<30 && (user.TmpSize == nil || *user.TmpSize == 0),
		"tmp-size", show(s.TmpSize), "lets /tmp take more memory")

	// Less loses snapshots, and more fills the disk.
	note(differs(s.KeepSessions, user.KeepSessions), "keep-sessions", show(s.KeepSessions), "changes when snapshots are deleted")
	note(differs(s.KeepSize, user.KeepSize), "keep-size", show(s.KeepSize), "changes when snapshots are deleted")
	note(differs(s.MaxFileSize, user.MaxFileSize), "max-file-size", show(s.MaxFileSize), "changes which files a snapshot leaves out")
	return all
}

// onlyHides is false for a negation, and for a pattern that may name a file
// outside the project, such as a company's policy or the agent's settings.
func onlyHides(pattern string) bool {
	pattern = strings.TrimSpace(pattern)
	return pattern != "" && !strings.ContainsAny(pattern[:1], "!~/") && !strings.Contains(pattern, "..") && !strings.ContainsAny(pattern, "\r\n")
}

func is(b *bool, want bool) bool { return b != nil && *b == want }

func looser(mode, than string, strictestFirst ...string) bool {
	return slices.Index(strictestFirst, mode) > slices.Index(strictestFirst, than)
}

// lifts reports whether limit is above the user's, where zero means none.
func lifts[T ~int64](limit, user *T) bool {
	return limit != nil && user != nil && *user != 0 && (*limit == 0 || *limit > *user)
}

func differs(value, user *int64) bool { return value != nil && (user == nil || *value != *user) }

func show[T ~int64](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}
