//go:build linux

package cli

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/session"
)

func TestDryRunEqualsTheMountTable(t *testing.T) {
	for _, options := range []string{
		"--net host", "--net none", "--net allow", "--net allow --hide /etc/hosts", "--net allow --ro /etc",
		"--net none --hide /etc/hosts", "--allow-host a.example --hide /etc/resolv.conf",
		"--bin seq", "--bin seq --strict-exec", "--bin seq --net allow", "--host-proc",
		"--git guard", "--git ro", "--git rw", "--project ../linked", "--project ../linked --git ro",
		"--profile claude", "--profile claude --secret ANTHROPIC_API_KEY", "--profile codex", "--profile cursor",
		"--ro ~/data", "--rw ~/data:/mnt/data --ro ~/data/file:/mnt/file", "--ro . --rw conf", "--ro conf/prod/key",
		"--hide .env --hide conf/*/key", "--hide conf/prod/key --hide prod", "--ro ~/data --hide ~/data/file",
	} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			w, words := livedIn(t), strings.Fields(options)
			if slices.Contains(words, "--strict-exec") {
				needs(w, "--strict-exec")
			}
			policy := decode[session.Policy](t, w.Nsbox(slices.Concat([]string{"run", "--dry-run", "--json"}, words)...).OK())
			plan := planned(policy.Mounts)
			box := observe(w, plan, words)
			box.has(t, plan)
			box.hasOnly(t, plan)
		})
	}
}

// livedIn returns a user with something for each kind of mount.
func livedIn(t *testing.T) *rig.World {
	rig.Need(t, "git")
	w := rig.New(t)
	for _, path := range []string{".env", "conf/prod/key", "~/data/file", "~/.claude/skills/a", "~/.claude/CLAUDE.md", "~/.codex/AGENTS.md"} {
		w.Write(path, "text\n")
	}
	w.Setenv("ANTHROPIC_API_KEY", "dummy")
	w.Write("~/.gitconfig", "[user]\nname = T\nemail = t@example.com\n")
	w.Sh("git init -q; mkdir -p .git/hooks; git commit -q --allow-empty -m first; git worktree add -q ../linked").OK()
	return w
}

func within(folder, path string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

func isMount(rule session.PathRule) bool {
	return !slices.Contains([]string{"link", "dir", "file"}, rule.Kind)
}

// planned returns the rules that no later one covers. A pin keeps what lies beneath it.
func planned(rules []session.PathRule) (plan []session.PathRule) {
	for _, rule := range rules {
		covers := isMount(rule) && rule.Kind != "pinned" || rule.Kind == "file"
		plan = slices.DeleteFunc(plan, func(earlier session.PathRule) bool { return covers && within(rule.Target, earlier.Target) })
		plan = append(plan, rule)
	}
	return plan
}

// has checks that the box follows each rule.
func (v view) has(t *testing.T, plan []session.PathRule) {
	for _, rule := range plan {
		got, mount := v.files[rule.Target], v.mounts[rule.Target]
		if isMount(rule) && mount == nil {
			t.Errorf("the box has no mount for %+v", rule)
			continue
		}
		var ok bool
		switch rule.Kind {
		case "ro", "rw":
			ok = writable(mount) == (rule.Kind == "rw") && got.identity == identity(rule.Source)
			if strings.HasPrefix(rule.Origin, "git guard: ") { // a view, or a private repository
				ok = writable(mount) && got.identity != identity(rule.Source)
			}
			if rule.Target == "/.nsbox/channel" { // its source exists only while the box runs
				ok = !writable(mount) && got.kind == "socket" && filepath.Base(filepath.Dir(mount.Root)) == "boxes"
			}
		case "tmpfs", "ro-tmpfs":
			ok = writable(mount) == (rule.Kind == "tmpfs") && mount.FSType == "tmpfs"
		case "proc":
			ok = mount.FSType == "proc"
		case "dev":
			ok = mount.FSType == "tmpfs" && !writable(mount)
		case "hidden", "masked":
			ok = mount.FSType == "tmpfs" && !writable(mount) && got.identity != identity(rule.Target)
		case "pinned":
			ok = writable(mount) == writable(v.around(filepath.Dir(rule.Target)))
		case "file":
			ok = strings.HasPrefix(got.kind, "regular") && got.identity != identity(rule.Target) && !writable(v.around(rule.Target))
		case "link":
			ok = got.kind == "symbolic link"
		case "dir":
			ok = got.kind == "directory"
		}
		if !ok {
			t.Errorf("for %+v the box has %+v, in %+v", rule, got, v.around(rule.Target))
		}
	}
}

// hasOnly checks that a rule accounts for each mount of the box.
func (v view) hasOnly(t *testing.T, plan []session.PathRule) {
	onHost, err := mountinfo.GetMounts(nil)
	rig.Check(t, err)
	for path, mount := range v.mounts {
		var rule session.PathRule // the nearest at or above path
		for _, r := range plan {
			if within(r.Target, path) && len(r.Target) >= len(rule.Target) && (isMount(r) || r.Kind == "file") {
				rule = r
			}
		}
		source := rule.Source + strings.TrimPrefix(path, rule.Target)
		cameAlong := slices.ContainsFunc(onHost, func(m *mountinfo.Info) bool { return m.Mountpoint == source })
		switch {
		case rule.Target == path:
		case path == "/" && !writable(mount):
		case rule.Kind == "proc" || rule.Kind == "dev":
		case rule.Kind == "rw" && cameAlong:
		case strings.HasPrefix(rule.Origin, "git guard: a private") && strings.HasSuffix(path, "/objects") && !writable(mount):
		case rule.Kind == "ro" && cameAlong && !writable(mount):
		default:
			t.Errorf("--dry-run does not account for %+v", mount)
		}
	}
}
