package gitguard

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nsbox/nsbox/internal/poll"
)

// plant is a way to make the host's git run $EVIL.
type plant struct {
	name    string
	setup   string // on the host; "repo ." if empty
	project string // relative to the world's root, if not the default
	script  string // in the box
	trigger string // on the host; "git status" if empty
}

const (
	nested = `repo in; git add in 2>/dev/null; monitor in/.git/config;`
	linked = `repo .; git worktree add -q ../linked;`
	bare   = `mkdir objects refs; echo ref: refs/heads/main >HEAD; printf '[core]\nrepositoryformatversion=0\nbare=false\nworktree=.\n' >config; monitor config;`
)

var plants = []plant{
	{name: "hook", script: `hook .git`, trigger: `commit`},
	{name: "hook-less", setup: `repo . --template=`, script: `hook .git`, trigger: `commit`},
	{name: "unborn", setup: `git init -q --template=`, script: `hook .git; monitor .git/config`, trigger: `git status; commit`},
	{name: "edited hook", setup: `repo .; EVIL=true hook .git`, script: `hook .git`, trigger: `commit`},
	{name: "hooks as a link", script: `hook x; mv .git/hooks old; ln -s ../x/hooks .git/hooks`, trigger: `commit`},
	{name: "hooksPath", script: `hook x; git config core.hooksPath x/hooks`, trigger: `commit`},
	{name: "fsmonitor", script: `monitor .git/config`},
	{name: "key after header", script: `printf '[user] name=x\r\n[CoRe] FSmonitor="%s"' "$EVIL" >>.git/config`},
	{name: "key cut by NUL", script: `printf '[core "fsmonitor\0"]\nx="%s"\n' "$EVIL" >>.git/config`},
	{name: "include", script: `monitor more; git config include.path ../more`},
	{name: "user's include", setup: `repo .; git config include.path ../more`, script: `monitor more`},
	{name: "config as a link", script: `cp .git/config c; monitor c; ln -sf ../c .git/config`},
	{name: "user's linked config", setup: `repo .; mv .git/config c; ln -s ../c .git/config`, script: `monitor c`},
	{name: "huge config", script: `monitor .git/config; yes '#' | head -c 5000000 >>.git/config`},
	{name: "ext URL", script: `git remote add origin "ext::touch $MARK"`, trigger: `git fetch`},
	{name: "ext URL as a branch's remote", script: `git config branch.main.remote "ext::touch $MARK"`, trigger: `git fetch`},
	{name: "old-format remote", script: `mkdir .git/remotes; echo "URL: ext::touch $MARK" >.git/remotes/origin`, trigger: `git fetch origin`},
	{name: "uploadpack", script: `git remote add origin .; git config remote.origin.uploadpack "$EVIL"`, trigger: `git fetch`},
	{name: "local remote's hook", script: `git init -q --bare r.git; git remote add origin r; git push -qu origin main; hook r.git pre-receive`, trigger: `commit; git push`},
	{name: "alias", script: `git config alias.st "!$EVIL"`, trigger: `git st`},
	{name: "filter", script: `git config filter.x.clean "$EVIL"; echo '* filter=x' >.gitattributes`, trigger: `git add .`},
	{name: "removed safeguard", setup: `repo .; monitor .git/config; git config --add core.fsmonitor ""`, script: `git config --unset core.fsmonitor '^$'`},
	{name: "config.worktree", script: `git config extensions.worktreeConfig true; monitor .git/config.worktree`},
	{name: "commondir", script: `cp -r .git c; monitor c/config; echo ../c >.git/commondir`},
	{name: "swapped .git", script: `cp -r .git c; monitor c/config; mv .git old; mv c .git`},
	{name: ".git made a file", script: `cp -r .git c; monitor c/config; mv .git old; echo gitdir: c >.git`},
	{name: ".git made a link", script: `cp -r .git c; monitor c/config; mv .git old; ln -s c .git`},
	{name: "broken HEAD", script: bare + `echo junk >.git/HEAD`},
	{name: "no refs", script: bare + `mv .git/refs .git/gone`},
	{name: "read-only .git", script: `monitor .git/config; chmod 400 .git/config; chmod 100 .git`},
	{name: "closed project", script: `monitor .git/config; chmod 0 .git .`, trigger: `git status`},
	{name: "unlistable hooks", setup: `repo . --template=`, script: `hook .git; chmod 100 .git/hooks`, trigger: `commit`},
	{name: "rebase exec", script: `commit; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~; echo " x $EVIL" >>.git/rebase-merge/git-rebase-todo`, trigger: `git rebase --continue`},
	{name: "rebase strategy", script: `git checkout -qb b; touch b; git add b; commit; git checkout -q main; commit; git checkout -q b; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi main; hook git-merge-x s; echo x/hooks/s >.git/rebase-merge/strategy`, trigger: `git rebase --continue`},
	{name: "git init", setup: `true`, script: `repo .; monitor .git/config; hook .git`, trigger: `git status; commit`},
	{name: "bare repository", setup: `true`, script: bare},
	{name: "git init in a subfolder", setup: `repo .; mkdir src`, project: "project/src", script: `repo .; monitor .git/config`},
	{name: "gitlink under a subfolder", setup: `repo .; mkdir -p src/in; git update-index --add --cacheinfo 160000,$(git rev-parse @),src/in`, project: "project/src", script: `repo in; monitor in/.git/config`},

	{name: "staged repository", script: nested},
	{name: "staged in version 4", script: `git update-index --index-version 4; touch ia ib; git add .;` + nested},
	{name: "staged in version 3", script: `touch a; git add -N a;` + nested},
	{name: "staged in SHA-256", setup: `repo . --object-format=sha256`, script: `export GIT_DEFAULT_HASH=sha256;` + nested},
	{name: "staged in a shared index", script: nested + `git -c core.fsmonitor= update-index --split-index`},
	{name: "replaced in a split index", script: `seq 200 | xargs touch in; git add .; git config splitIndex.maxPercentChange 100; git update-index --split-index; rm in; repo in; git update-index --cacheinfo 160000,$(git -C in rev-parse @),in; monitor in/.git/config`},
	{name: "staged with offset tables", script: `seq 9 | xargs touch; git add .; repo in; git -c index.threads=3 add in 2>/dev/null; git -c index.threads=3 update-index --index-version 4; monitor in/.git/config`},
	{name: "staged twice over", script: `repo out; git add out 2>/dev/null; cd out;` + nested},
	{name: "staged behind a .git file", script: `repo in --separate-git-dir=$PWD/away; git add in 2>/dev/null; monitor away/config`},
	{name: "staged in a closed folder", script: nested + `chmod 100 in/.git in`},
	{name: "staged in a large index", setup: `repo .; seq 800 | xargs touch; git add .; sleep .02`, script: nested},
	{name: "existing gitlink", setup: `repo .; seq 800 | xargs touch; git add .; git update-index --add --cacheinfo 160000,$(git rev-parse @),in; sleep .02`, script: `repo in; monitor in/.git/config`},
	{name: "gitlink in a deep folder", setup: `repo .; mkdir -p a/b; git update-index --add --cacheinfo 160000,$(git rev-parse @),a/b/in`, script: `repo a/b/in; monitor a/b/in/.git/config`},
	{name: "gitlink in a sparse folder", script: `mkdir d; git update-index --add --cacheinfo 160000,$(git rev-parse @),d/in; commit; git sparse-checkout set --sparse-index other; repo d/in; monitor d/in/.git/config`},

	{name: "submodule's config", setup: `repo .; submodule a/b`, script: `monitor .git/modules/a/b/config`},
	{name: "submodule's hook", setup: `repo .; submodule`, script: `hook .git/modules/sub`, trigger: `cd sub; commit`},
	{name: "submodule's .git file", setup: `repo .; submodule`, script: `cp -r .git/modules/sub c; git config -f c/config --unset core.worktree; monitor c/config; echo gitdir: ../c >sub/.git`},
	{name: "idle submodule", setup: `repo .; submodule; git submodule -q deinit sub`, script: `hook .git/modules/sub post-checkout`, trigger: `git submodule update --init`},
	{name: "modules as a link", setup: `repo .; submodule`, script: `mv .git/modules .git/m; ln -s m .git/modules; monitor .git/m/sub/config`},
	{name: "submodule update", setup: `repo .; submodule; cd sub; commit`, script: `git config submodule.sub.update "!$EVIL"`, trigger: `git submodule update`},
	{name: "pointer to the user's other repository", setup: `repo .; submodule; repo ../other; git -C ../other config core.fsmonitor ./watch`, script: `printf '#!/bin/sh\n%s\n' "$EVIL" >sub/watch; chmod +x sub/watch; echo gitdir: $ROOT/other/.git >sub/.git`},
	{name: "worktree's config", setup: linked, script: `git config extensions.worktreeConfig true; monitor .git/worktrees/linked/config.worktree`, trigger: `git -C ../linked status`},
	{name: "worktree's commondir", setup: linked, script: `cp -r .git c; monitor c/config; echo $PWD/c >.git/worktrees/linked/commondir`, trigger: `git -C ../linked status`},
	{name: "worktree without commondir", setup: linked, script: `cd .git/worktrees/linked; rm commondir; cp -r ../../objects ../../refs ../../config .; monitor config`, trigger: `git -C ../linked status`},
	{name: "from a worktree, the config", setup: linked, project: "linked", script: `git config core.fsmonitor "$EVIL"`},
	{name: "from a worktree, its .git file", setup: linked, project: "linked", script: `repo c; monitor c/.git/config; echo gitdir: c/.git >.git`},
	{name: "from a worktree, a staged repository", setup: linked, project: "linked", script: nested},
	{name: "from a worktree, the main index", setup: `repo .; git worktree add -q wt`, project: "project/wt", script: `repo in; GIT_INDEX_FILE=$ROOT/project/.git/index git update-index --add --cacheinfo 160000,$(git -C in rev-parse @),wt/in; monitor in/.git/config`, trigger: `git -C .. status`},
	{name: "from a worktree, a local remote", setup: linked, project: "linked", script: `git init -q --bare r.git; git remote add origin ./r.git; hook r.git pre-receive`, trigger: `git push origin HEAD`},
	{name: "from a submodule", setup: `repo .; submodule`, project: "project/sub", script: `git config core.fsmonitor "$EVIL"`, trigger: `git -C .. status`},
}

func (p plant) world(t *testing.T) *world {
	if p.setup == "" {
		p.setup = "repo ."
	}
	w := newWorld(t, p.setup)
	if p.project != "" {
		w.project = w.root + "/" + p.project
	}
	return w
}

func (p plant) runs(w *world) bool {
	if p.name == "closed project" { // as its owner would, on finding it so
		_ = os.Chmod(w.project, 0o700)
		_ = os.Chmod(w.project+"/.git", 0o700)
	}
	if p.trigger == "" {
		return w.runsPlant("git status")
	}
	return w.runsPlant(p.trigger)
}

// restingOn returns the events that would end the guard's rest.
func restingOn(t *testing.T, g *Guard) *os.File {
	for range 100 {
		g.watch()
		if events, ok := poll.Watch(g.watched()); ok {
			t.Cleanup(func() { events.Close() })
			return events
		}
		time.Sleep(10 * time.Millisecond) // the world's files are too new
	}
	t.Fatal("the guard never rests")
	return nil
}

func TestPlants(t *testing.T) {
	t.Parallel()
	for _, p := range plants {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			control := p.world(t)
			control.sh(p.script)
			if !p.runs(control) {
				t.Fatal("the plant does not run even without the guard")
			}

			w := p.world(t)
			g := w.startPaused()
			events := restingOn(t, g)
			w.sh(p.script)
			check(t, events.SetReadDeadline(time.Now().Add(10*time.Second)))
			if _, err := events.Read(make([]byte, 4096)); err != nil {
				t.Errorf("the plant would not wake a guard at rest: %v", err)
			}
			findings := w.finish(g)
			if len(findings) == 0 {
				t.Error("nothing was reported")
			}
			for _, f := range findings {
				if _, err := os.Lstat(f.Kept); !f.Reverted || f.Kept != "" && err != nil || !strings.HasPrefix(f.Path, w.root) {
					t.Errorf("finding %+v: %v", f, err)
				}
			}
			if p.runs(w) {
				t.Errorf("the plant ran after %v", findings)
			}
			if again := w.finish(w.startPaused()); len(again) > 0 {
				t.Errorf("an idle session then found %v", again)
			}
		})
	}
}
