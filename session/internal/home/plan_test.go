package home

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestPlanChangesNothing(t *testing.T) {
	w := newWorld(t, Entry{Kind: Share, Path: "a/chats"}, Entry{Kind: Read, Path: "missing"}, Entry{Kind: Login, Path: "auth"})
	p, err := w.Plan()
	w.must(err)
	w.wantMounts(p, map[string]string{"/home/u/a/chats": "real/a/chats"})
	if made, _ := os.ReadDir(w.root); len(made) > 0 {
		t.Errorf("made %v", made)
	}
}

func TestDotfileLinks(t *testing.T) {
	w := newWorld(t, Entry{Kind: Read, Path: "skills"}, Entry{Kind: Fresh, Path: "rc"}, Entry{Kind: Read, Path: "dangles"},
		Entry{Kind: Read, Path: "loop"}, Entry{Kind: Seed, Path: "fifo"})
	for _, path := range []string{"real/dot/rc", "real/dot/x/SKILL", "real/dot/y", "real/skills/z/SKILL", "real/.ssh/id", "project/f", "state/f"} {
		w.write(path, path, 0)
	}
	w.link("real/rc", "dot/rc")
	w.link("real/dangles", "nowhere")
	w.link("real/loop", "loop")
	w.must(unix.Mkfifo(w.at("real/fifo"), 0o600))
	w.link("real/skills/x", "../dot/x")
	w.link("real/skills/z/y", w.at("real/dot/y"))
	for name, target := range map[string]string{"inner": "z", "home": "..", "keys": "../.ssh/id", "p": w.at("project/f"), "s": w.at("state/f")} {
		w.link("real/skills/"+name, target)
	}
	w.wantMounts(w.start(), map[string]string{"/home/u/skills": "real/skills", "/home/u/dot/x": "real/dot/x", w.at("real/dot/y"): "real/dot/y"})
	w.want("state/home/rc", "real/dot/rc")
}

func TestLinksThatABoxCouldWrite(t *testing.T) {
	w := newWorld(t, Entry{Kind: Read, Path: "a"}, Entry{Kind: Read, Path: "shared/b"}, Entry{Kind: Share, Path: "shared"})
	w.write("secret/f", "x", 0)
	w.link("real/a", "../project/a")
	w.link("project/a", "../secret")
	w.link("real/shared/b", "../../secret")
	w.wantMounts(w.start(), map[string]string{"/home/u/shared": "real/shared"})

	w.Writable, w.Entries = nil, w.Entries[:2]
	w.wantMounts(w.start(), map[string]string{"/home/u/a": "secret", "/home/u/shared/b": "secret"})
}
