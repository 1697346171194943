//go:build linux

package forks

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestOptionsAndCommandsWorkInAFork(t *testing.T) {
	t.Parallel()
	w := project(t)
	w.Write(".nsbox.toml", "env = [\"FROM=config\"]\nhide = [\".env\", \"*.key\"]\n")
	in(w, "x", "true").Exits(125).Says("nsbox trust").Omits("--fork")
	w.Nsbox("trust", "--yes").OK()
	w.Nsbox("run", "--fork", "x", "--dry-run").OK().Says("/forks/")
	if len(list(w)) != 0 {
		t.Fatal("a dry run has made the fork")
	}
	in(w, "x", "echo $FROM; echo k >new.key; echo 'rw = [\"~\"]' >.nsbox.toml; ! cat .env").Prints("config")
	in(w, "x", "echo $FROM; ! cat new.key").Prints("config")

	in(w, "x", "echo oops >a", "--snapshot").OK().Says("1 file changed, 0 added, 0 deleted in this session")
	w.Nsbox("sessions", "--fork", "x").OK().Says("run bash")
	w.Nsbox("undo", "--yes", "--fork", "x").OK().Says("--fork x")
	in(w, "x", "head -1 a").Prints("1")

	plain, b := w.Background(), w.Background("--fork", "x")
	w.Nsbox("ps").OK().Says("(fork x)")
	w.Nsbox("forks").OK().Says(b.ID).Omits(plain.ID)
	w.Nsbox("allow", "--fork", "x", "--ro", w.Write("~/notes/n", "note"), "--ro", "src").OK()
	w.Write("src/b", "later")
	w.Nsbox("exec", "--fork", "x", "--", "sh", "-c", "cat src/b ~/notes/n; touch made; ! touch src/c").Prints("b\nnote")
	w.Nsbox("drop", "--yes", "x").Exits(125).Says("in use", "nsbox stop --fork x")
	w.Nsbox("stop", "--fork", "x").OK()
	plain.Exec("test ! -e made").OK()
}

func TestForksKeepTheirChatsApart(t *testing.T) {
	t.Parallel()
	w := project(t)
	folder := "~/.claude/projects/" + strings.NewReplacer("/", "-", ".", "-", "_", "-").Replace(w.Project)
	w.Write(folder+"/host.jsonl", "{}")
	w.Write(folder+"/memory/MEMORY.md", "remembered")
	for _, name := range []string{"x", "y", "x"} {
		in(w, name, "cd "+folder+"; touch "+name+".jsonl; ls *.jsonl; cat memory/*", "--profile", "claude").Prints(name + ".jsonl\nremembered")
		in(w, name, "cd ~/.codex/sessions; touch "+name+"; ls", "--profile", "codex").Prints(name)
	}
	in(w, "x", "echo shared >~/cache").OK()
	w.Box("cat ~/cache; ls").OK().Says("shared")
}

func TestNoLimitDeletesAFork(t *testing.T) {
	t.Parallel()
	w := project(t)
	w.Write("~/.config/nsbox/config.toml", "keep-sessions = 1\nkeep-size = \"1K\"\n")
	for range 3 {
		in(w, "x", "echo more >>a", "--snapshot").OK()
	}
	w.Sh("cp -a ../app ../away; cd ..; rm -rf app; nsbox gc --yes; mv away app").OK()
	w.Nsbox("gc", "--yes").OK()
	w.Nsbox("apply", "--yes", "x").OK()
	w.Sh("grep -c more a").Prints("3")
}

func TestBadNames(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for _, name := range []string{"..", "a/b", "a b", ".x", "x.lock", "a..b", "\x1b[2J", strings.Repeat("n", 65)} {
		for _, args := range [][]string{{"run", "--fork", name, "true"}, {"diff", "--fork", name}, {"apply", name}, {"drop", name}} {
			w.Nsbox(args...).Exits(125).Says("cannot name a fork", "fix-login").Omits("\x1b")
		}
	}
	w.Nsbox("run", "--fork=", "touch", "file").Exits(125).Says("fork")
	w.Nsbox("apply", "typo").Exits(125).Says("no fork called")
	w.Nsbox("drop", "typo").Exits(125).Says("no fork called")
	w.Nsbox("apply").Exits(125).Says("needs the name")
	if w.Exists("file") || len(list(w)) > 0 {
		t.Error("a bad name has left something")
	}
}

func TestTurnsInAFork(t *testing.T) {
	t.Parallel()
	w := project(t)
	const prompt = `echo '{"prompt": "edit"}' | /.nsbox/bin/nsbox hook prompt >/dev/null; `
	b := w.BackgroundOf(rig.Binary, prompt+"sed -i 1s/.*/one/ a; "+prompt+"sed -i 20s/.*/two/ a; "+prompt, "--fork", "x", "--snapshot")
	before := picture(w, ".")
	w.Nsbox("show", "--fork", "x", "1.1", "a").OK().Says("+one").Omits("+two")
	w.Nsbox("revert", "--yes", "--fork", "x", "1.1").OK().Says("--fork x")
	b.Exec("sed -n '1p;20p' a").Prints("1\ntwo")
	b.Exec(`echo '{}' | /.nsbox/bin/nsbox hook prompt`).OK().Says("took back the changes of turn 1.1")
	w.Nsbox("undo", "--yes", "--fork", "x", "--session", "1.2").OK()
	b.Exec("sed -n '1p;20p' a").Prints("one\n20")
	w.Nsbox("diff", "--fork", "x", "--exit-code").Exits(1).Says("+one").Omits("+two")
	wantSame(w, ".", before)
}

func TestApplyWhileBoxesRun(t *testing.T) {
	t.Parallel()
	w := project(t)
	const prompt = `echo '{"prompt": "edit"}' | /.nsbox/bin/nsbox hook prompt; `
	here, there := w.Background("--snapshot"), w.Background("--fork", "x")
	here.Exec(prompt + "sed -i 1s/.*/here/ a").OK()
	there.Exec("sed -i 20s/.*/there/ a; git commit -qm there a").OK()
	w.Nsbox("apply", "--yes", "x").OK()
	here.Exec(prompt+"sed -n '1p;20p' a; git branch -r").OK().Says("merged other work", "here\nthere", "nsbox/x")
	w.Nsbox("show", "1.1", "a").OK().Says("+here").Omits("+there")
	w.Nsbox("revert", "--yes", "1.1").OK()
	here.Exec("sed -n '1p;20p' a; git branch -r --list 'nsbox/*'").Prints("1\nthere\n  nsbox/x")
	here.End().OK().Omits("held for")
}

func TestGCKeepsWhatTheForkOfAGoneProjectUses(t *testing.T) {
	t.Parallel()
	w := project(t)
	w.Box("echo more >>a", "--snapshot").OK()
	in(w, "x", "echo login >~/token", "--snapshot").OK()
	const whileGone = "mkdir -p ../sibling; cp -a ../app ../away; cd ..; rm -rf app; nsbox gc --yes; mv away app"
	gone := w.Sh(whileGone).OK().Says(`has the fork "x"`).Omits("deleted its", "rm -r")
	_, hint, _ := strings.Cut(gone.Stderr, "to list its forks: ")
	w.Sh("cp -a ../app ../away; cd ..; rm -rf app\n" + hint + "rmdir app; mv away app").OK().Says("/x/files")
	in(w, "x", "cat ~/token").Prints("login")
	w.Nsbox("sessions").OK().Says("run bash")
	w.Nsbox("drop", "x").OK()
	w.Sh(whileGone).OK().Says("deleted its snapshots and homes")
}

func TestASubfolderDoesNotTakeAForksName(t *testing.T) {
	t.Parallel()
	w := project(t)
	in(w, "x", "echo work >src/b").OK()
	w.Sh("cd src; nsbox run --fork x true").Exits(125).Says("--project " + w.Project)
	w.Sh("cd src; nsbox run --fork x --project " + w.Project + " cat " + w.Path("src/b")).Prints("work")
	w.Sh("mkdir later; cd later; nsbox run --fork x --project .. printenv PWD").Prints(w.Project) // the fork lacks that folder
	w.Sh("cd src; nsbox diff --fork x").OK().Says("+work")
	w.Sh("cd src; nsbox run --fork y cat b").Prints("b")
}

func TestSlipsWithAForksName(t *testing.T) {
	t.Parallel()
	w := project(t)
	w.Nsbox("apply", "login").Exits(125).Says("nsbox --fork login AGENT")
	in(w, "login", "true").OK().Says("nothing changed").Omits("apply")
	w.Nsbox("apply", "logn").Exits(125).Says("it has login").Omits("--fork logn")
	w.Nsbox("diff", "login").Exits(125).Says("nsbox diff --fork login")
	w.Box("true", "--snapshot").OK()
	w.Nsbox("diff", "login").Exits(125).Says("nsbox diff --fork login")
	w.Nsbox("diff", "logn").Exits(125).Omits("--fork")
	w.Sh("rm " + list(w)[0].Folder + "/../format").OK() // as a kill during the copy leaves it
	w.Nsbox("apply", "login").Exits(125).Says("not complete")
}
