//go:build linux

package secrets

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestSecretsAreMasked(t *testing.T) {
	w := newRepository(t)
	w.Write(".env", "# old: "+secret+"\nexport PORT=3000\n"+setting)
	w.Write(".env.plain", "# Nothing to mask.\nDEBUG=true\n")
	w.Write("api/.env.local", setting)
	w.Write("conf/dev", setting)
	w.Symlink("../conf/dev", "web/.env")
	w.Write("tool/.env/bin/python", "a virtual environment")

	w.Box(". ./.env; echo $PORT ${#STRIPE_SECRET_KEY}").Prints("3000 32").Says(`the secrets in ".env"`, "nsbox allow")
	w.Box(search + "; cat .env web/.env").OK().Says(masked).Omits(secret)
	w.Box("echo X=1 >>.env").Fails("Read-only")
	w.Box("rm .env").Fails("busy")
	w.Box("echo X=1 >>.env.plain; cat .env.plain tool/.env/bin/python").OK().Says("Nothing to mask", "a virtual environment")
	w.Box("cat /.nsbox/README.md; /.nsbox/bin/nsbox why $PWD/.env").OK().Says(`Masked: ".env"`, "masked: ", "--reveal /.env")
	w.Nsbox("why", "api/.env.local").OK().Says("masked", "--reveal /api/.env.local")
	w.Nsbox("run", "--dry-run", "true").OK().Says("masked").Omits(secret)
	w.Sh("cat .env").OK().Says(setting)
}

func TestOtherNamesOfEnvFiles(t *testing.T) {
	w := newRepository(t)
	for _, name := range []string{"prod.env", ".env-local", ".env_backup", ".env copy", "#.env#", ".dev.vars", ".flaskenv", ".envrc.local", ".env.example"} {
		w.Write(name, setting)
	}
	const script = "use flake\nPATH_add $PWD/bin\nexport PATH=$PWD/bin:$PATH\n"
	w.Write(".envrc", script+"export "+setting+"login --token "+secret+"\n")
	w.Write("plain/.envrc", script)
	w.Write(".environment.md", "notes")
	w.Box(search).OK().Says(masked).Omits(secret)
	w.Box("cat .envrc").OK().Says(script + "export " + masked).Omits(secret)
	w.Box("test -w plain/.envrc && test -w .environment.md").OK()
}

func TestATemplateThatTheAgentWroteIsCommitted(t *testing.T) {
	w := newRepository(t)
	const template = "# Get your key at the dashboard\nAPI_KEY=your-key-here\nTOKEN=sk-xxxxxxxxxxxxxxxxxxxxxxxx\nDB=postgres://user:password@db:5432/app"
	w.Box("echo '" + template + "' | tee .env.example >sample.env").OK()
	w.Box("git add -A; git commit -qm templates; git show HEAD:.env.example HEAD:sample.env").Prints(template + "\n" + template).Quiet()
}

func TestACopyOfAMaskedFileIsTheBoxsOwn(t *testing.T) {
	w := newRepository(t)
	w.Write(".env", setting+"DB=postgres://me:pw@db.example.com/app\nHOOK=https://example.com/"+secret+"\n")
	w.Box("git worktree add -q tree; cp .env tree").OK()
	w.Box("git worktree remove --force tree").OK().Omits("tree/.env")
}

func TestAFileThatIsGoneIsNoRequest(t *testing.T) {
	w := newRepository(t)
	for _, name := range []string{".env", ".env.old", ".env.test"} {
		w.Write(name, setting)
	}
	w.Box("true").OK()
	w.Sh("rm .env.old; echo PORT=1 >.env.test").OK()
	w.Box("true").OK()
	if all := requests(w); len(all) != 1 || all[0].Subject != ".env" {
		t.Errorf("the requests are %v", all)
	}
}

func TestReveal(t *testing.T) {
	w := newRepository(t)
	for _, path := range []string{".env", "api/.env", "~/lib/.env"} {
		w.Write(path, "TOKEN="+path+"\n")
	}
	const read = "cat .env api/.env ~/lib/.env | grep -v masked | xargs"
	for pattern, want := range map[string]string{
		"absent": "", ".env": ".env api/.env ~/lib/.env", "/.env": ".env", "./.env": ".env", "api/.env": "api/.env", "api/": "api/.env",
		w.Project + "/.env": ".env", "~/lib/.env*": "~/lib/.env",
	} {
		w.Box(read+" | sed s/TOKEN=//g", "--rw", "~/lib", "--reveal", pattern).Prints(want)
	}
	w.Box("cat .env", "--reveal", ".env", "--hide", ".env").Fails("Permission denied")
	w.Box("true", "--reveal", "[").Exits(125).Says("--reveal")
}

func TestRevealInARunningBox(t *testing.T) {
	w := newRepository(t)
	w.Write(".env", setting)
	w.Write("api/.env", setting)
	w.Write("~/lib/.env", setting)
	box := w.Background()
	w.Nsbox("allow", "--ro", "~/lib").OK()
	box.Exec("cat .env api/.env ~/lib/.env").OK().Omits(secret)
	w.Nsbox("allow", "--rw", ".env").Exits(125).Says("--reveal")

	first := requests(w)[0]
	if first != (request{first.ID, "masked", ".env", "waiting"}) {
		t.Fatalf("the first request is %v", first)
	}
	w.Nsbox("allow", "--yes", first.ID).OK()
	box.Exec("echo MORE=1 >>.env; cat .env").Prints(setting + "MORE=1")
	box.Exec("cat api/.env").OK().Omits(secret)
	w.Nsbox("allow", "--reveal", ".env*").OK()
	box.Exec("cat api/.env ~/lib/.env").OK().Omits("masked")
	box.Exec(": >>~/lib/.env").Fails("Read-only")
	if all := requests(w); len(all) != 1 {
		t.Errorf("requests are left: %v", all)
	}
	box.End().OK()
	w.Box("cat .env").Prints(setting + "MORE=1")
	w.Box("cat api/.env").OK().Omits(secret)
}

func TestDepth(t *testing.T) {
	w := newRepository(t)
	w.Write("apps/web/deep/.env", setting)
	for range 2 { // the first start makes the fork
		w.Box(search, "--fork", "f").OK().Says(masked).Omits(secret)
	}
	w.Box(search, "--snapshot").OK().Says(masked).Omits(secret)
	w.Box(search).OK().Says(masked).Omits(secret) // it is known by now
}

func TestABoxCannotGetAFilePastTheNextStart(t *testing.T) {
	for name, script := range map[string]string{
		"add":             "git add -f api/.env; git commit -qm mine",
		"new repository":  "cd api; git init -q; git add -f .env",
		"move deeper":     "mkdir -p x/y/node_modules; mv api x/y/node_modules",
		"all at once":     "mkdir x; mv api x; mkdir api; echo TOKEN=1 >api/.env; chmod 0 x",
		"move and decoy":  "mkdir x; mv api x; mkdir api; echo TOKEN=1 >api/.env",
		"move and close":  "mkdir x; mv api x; chmod 0 x",
		"close":           "chmod 0 api",
		"mark as a cache": "touch pyvenv.cfg api/CACHEDIR.TAG",
	} {
		t.Run(name, func(t *testing.T) {
			w := newRepository(t)
			w.Write("api/.env", setting)
			w.Box(script).OK()
			for range 2 {
				w.Box(search).OK().Omits(secret)
			}
			w.Sh(search).Says(secret)
		})
	}
}

func TestAFileThatWasMaskedThroughALinkStaysMasked(t *testing.T) {
	w := newRepository(t)
	w.Write("conf/dev", setting)
	w.Symlink("conf/dev", ".env")
	w.Box("rm .env; mv conf other; chmod 0 other").OK()
	w.Box(search).OK().Omits(secret)
	w.Sh("chmod 755 other").OK()
	w.Box(search).OK().Says(masked).Omits(secret)
}

func TestABoxCannotKeepALaterFileFromBeingFound(t *testing.T) {
	for _, script := range []string{"touch apps/CACHEDIR.TAG apps/pyvenv.cfg", "chmod 300 apps/web"} {
		t.Run(script, func(t *testing.T) {
			w := newRepository(t)
			w.Mkdir("apps/web")
			w.Box(script).OK()
			w.Write("apps/web/.env", setting)
			w.Box(search, "--snapshot").OK().Omits(secret)
			w.Sh(search).Says(secret)
		})
	}
}

func TestABoxCannotMoveAFileToWhereItIsRevealed(t *testing.T) {
	for _, script := range []string{"mv web other; mv api web", "rm web/.env; mv api web/.env"} {
		t.Run(script, func(t *testing.T) {
			w := newRepository(t)
			w.Write("api/.env", setting)
			w.Write("web/.env", "TOKEN=shown\n")
			w.Nsbox("allow", "--save", "--reveal", "/web/.env").OK()
			w.Box(script).OK()
			for range 2 {
				w.Box(search).Exits(125).Says(`"api/.env" has moved`, "--reveal /api/.env").Omits(secret)
			}
			w.Box(search, "--reveal", "/api/.env").OK().Says(secret)
			w.Box(search).OK().Says(secret)
		})
	}
}

func TestAFileThatCannotBeFoundStopsTheStart(t *testing.T) {
	w := newRepository(t)
	w.Write("api/.env", setting)
	w.Box(`name=$(printf %0200d 0); for i in {1..25}; do mkdir new; mv ${last-api} new/$name; mv new $i; last=$i; done`).OK()
	w.Box(search).Exits(125).Says("nest too deep")
}

func TestGitTakesNoPlaceholders(t *testing.T) {
	w := newRepository(t)
	w.Write(".env", setting)
	w.Write("notes", "private")
	const daily = "echo b >>a; touch new; git stash -qu; git stash pop -q; git add -A; git commit -qm all; git clean -fdq; git status --porcelain; git ls-files | xargs"
	w.Box(daily, "--hide", "notes").Prints("a new")
	w.Sh("git status --porcelain; cat .env").Prints("?? .env\n?? notes\n" + strings.TrimSpace(setting))
}

func TestTrackedFilesStayAsTheyAre(t *testing.T) {
	w := newRepository(t)
	w.Write(".env.example", "API_KEY=Zx81kQ0pLm\n")
	w.Box("cat .env.example").OK().Says("masked")
	w.Write("~/module/.env.test", "API_KEY=test\n")
	w.Sh(`git -C ~/module init -q; git -C ~/module add .; git -C ~/module commit -qm m
		git submodule add -q ~/module; git add .; echo '.env*' >.gitignore; git add .gitignore; git commit -qm both`).OK()
	w.Box("git status --porcelain; echo B_KEY=b >>.env.example; cat module/.env.test").Prints("API_KEY=test").Quiet()
	w.Box("cat .env.example").Prints("API_KEY=Zx81kQ0pLm\nB_KEY=b").Quiet()

	// A box has git track an ignored file, which the user then fills in.
	w.Box("touch .env; git add -f .env").OK()
	w.Write(".env", setting)
	w.Box("cat .env").OK().Says(masked, "git rm --cached").Omits(secret)
}

func TestForksAndUndo(t *testing.T) {
	w := newRepository(t)
	w.Write(".env", setting)
	w.Box(search+"; echo b >b; git add -A; git commit -qm b", "--fork", "f").OK().Says(masked).Omits(secret)
	w.Box("cat .env", "--fork", "f", "--reveal", "/.env").OK().Says(secret)
	w.Nsbox("apply", "--yes", "f").OK()
	w.Box("echo c >b", "--snapshot").OK().Says("1 file changed, 0 added")
	w.Sh("rm .env").OK()
	box := w.Background()
	w.Nsbox("undo", "--yes").OK()
	box.Exec("cat .env").OK().Says(masked)
	w.Sh("cat .env").OK().Says(secret)
}

func TestNewFiles(t *testing.T) {
	w := newRepository(t)
	box := w.Background()
	box.Exec("echo APP_KEY=made >.env.test; echo B=1 >>.env.test; cat .env.test; rm .env.test").Prints("APP_KEY=made\nB=1")
	w.Write(".env", setting)
	box.Exec("echo {} | /.nsbox/bin/nsbox hook prompt; git status --porcelain; cat .env").OK().Says(masked).Omits(secret, "??")
	if all := requests(w); len(all) != 1 {
		t.Errorf("the requests are %v", all)
	}
}

func TestBadFiles(t *testing.T) {
	w := newRepository(t)
	w.Write(".env", setting)
	w.Sh("truncate -s 1G .env; mkdir a1 b1; mkfifo a1/.env; echo " + secret + " >b1/.env; chmod 0 b1/.env").OK()
	w.Box("chmod 600 b1/.env || true; cat .env a1/.env b1/.env").OK().Says("larger than 1 MiB", "--reveal").Omits(secret)
	w.Sh("stat -c %s .env; test -p a1/.env").Prints("1073741824")

	for i := range 2000 {
		w.Write(fmt.Sprint("many/.env.", i), setting)
	}
	w.Box("cat many/.env.* | grep -c " + masked).Prints("2000").Says("2003 .env files are masked")
}

func BenchmarkSearch(b *testing.B) {
	w := rig.New(b)
	for i := range 1500 {
		for j := range 10 {
			w.Write(fmt.Sprint(i/40, "/", i, "/", j), "")
		}
	}
	ms := rig.Medians(21,
		w.Timed(rig.Binary, "run", "--snapshot", "true"),
		w.Timed(rig.Binary, "run", "--snapshot", "--dry-run", "true"),
		w.Timed(rig.Binary, "run", "--dry-run", "true"))
	b.ReportMetric((ms[1]-ms[2])/ms[0], "share-of-a-run")
	b.ReportMetric(0, "ns/op")
}

func TestToolsLoginsAreMasked(t *testing.T) {
	w := newRepository(t)
	const registry = "registry=https://npm.example.com/\n"
	w.Write(".npmrc", registry+"//npm.example.com/:_authToken="+secret+"\r\n")
	w.Write(".yarnrc.yml", "nodeLinker: node-modules\nnpmAuthToken: "+secret+"\n")
	w.Write(".pypirc", "[pypi]\nusername = __token__\npassword = "+secret+"\n")
	w.Write(".netrc", "machine example.com\nlogin me\npassword\n"+secret+"\n")
	w.Write(".git-credentials", "https://me:"+secret+"@example.com\n")
	w.Write("plain/.npmrc", "# Ours\n"+registry+"our-own-setting=./tools/x\n//npm.example.com/:_authToken=${NPM_TOKEN}\n")
	w.Box("cat .npmrc .yarnrc.yml .pypirc .netrc .git-credentials; test -w plain/.npmrc").OK().Says(registry, "nodeLinker", `the secrets in ".npmrc"`).Omits(secret)
	w.Box("cat .npmrc", "--reveal", ".npmrc").OK().Says(secret)
}
