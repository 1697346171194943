package home

import (
	"os"
	"strings"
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

func TestGitIncludes(t *testing.T) {
	w := newWorld(t, Entry{Kind: Fresh, Path: ".gitconfig"})
	w.write("project/gitconfig", "[Include]\r\n\tpath = ~/work # note\n path=tokens\n path=missing\n[core] excludesFile = \"~/my ignore\"\n[x]\npath=~/other", 0)
	w.link("real/.gitconfig", "../project/gitconfig")
	w.write("real/work", "[includeIf \"gitdir:~/w/\"]\npath = git/deep\npath = work", 0)
	w.write("real/git/deep", "[user]\nemail = a@b.test", 0)
	w.write("real/tokens", "[github]\ntoken = x", 0)
	w.write("real/my ignore", "*.pem", 0)
	w.write("real/other", "", 0)
	w.wantMounts(w.start(), nil) // the box could have written the config

	w.Writable = nil
	w.wantMounts(w.start(), map[string]string{"/home/u/work": "real/work", "/home/u/git/deep": "real/git/deep", "/home/u/my ignore": "real/my ignore"})
}

func FuzzGitReferences(f *testing.F) {
	f.Add("[include]\npath = \"a\" ;b\n[core]excludesfile=c")
	f.Fuzz(func(t *testing.T, config string) {
		holdsCredential(config)
		for _, ref := range gitReferences(config) {
			if ref.path == "" || !strings.Contains(config, ref.path) {
				t.Fatalf("made up %q", ref.path)
			}
		}
	})
}
