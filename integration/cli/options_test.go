//go:build linux

package cli

import (
	"net"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestRunPassesStreamsAndStatus(t *testing.T) {
	w := rig.New(t)
	w.Sh("echo in | nsbox run cat").Prints("in").Quiet()
	w.Sh("echo 'echo $0' | nsbox run").Prints("/bin/bash")
	w.Sh("echo 'echo $0' | SHELL=/no/such nsbox run --").Prints("/bin/bash")
	w.Nsbox("run", "echo", "--net", "--", "--help").Prints("--net -- --help")
	w.Nsbox("--env", "A=1", "run", "--env=B=2", "printenv", "A", "B").Prints("1\n2")
	w.Box("exit 42").Exits(42).Quiet()
	w.Box("kill -TERM $$").Exits(143).Quiet()
	w.Sh("ls -A").Prints("")
}

func TestProjectOption(t *testing.T) {
	w := rig.New(t)
	other := w.Mkdir("~/work/other")
	w.Box("pwd; touch made; "+present(w.Project), "--project", "../other").Prints(other)
	w.Read(other + "/made")
	w.Setenv("PROJECT_DIR", other)
	w.Box("pwd").Prints(w.Project).Says("$PROJECT_DIR is ignored", "--project "+other)
	w.Dir = w.Mkdir("sub")
	w.Box("pwd; touch ../made", "--project", w.Project).Prints(w.Dir)
}

func TestPathOptions(t *testing.T) {
	w := rig.New(t)
	w.Write("~/data/file", "data\n")
	w.Mkdir("~/data/out")
	w.Write("~/a:b", "colon\n")
	w.Write("docs/spec", "spec\n")
	w.Box(present("~/data")).Prints("")
	w.Box("cat ~/data/file; touch ~/data/x", "--ro", "~/data").Fails("data\n", "Read-only file system")
	w.Box("cat /mnt/in/file ~/moved ~/a:b; "+present("~/data/file"), "--ro", "~/data:/mnt/in", "--ro", "~/data/file:~/moved", "--ro", "~/a:b").Prints("data\ndata\ncolon")
	w.Box("echo box >~/data/file", "--rw", "../../data/file").OK()
	holds(w, "~/data/file", "box")
	w.Box("cat ~/data/file").Prints("") // its empty mount point stays in the sandbox home
	for _, options := range [][]string{{"--ro", "~/data", "--rw", "~/data/out"}, {"--rw", "~/data/out", "--ro", "~/data"}} {
		w.Box("touch ~/data/out/x; touch ~/data/x || echo refused", options...).Prints("refused")
	}
	w.Box("touch x; echo y >docs/spec || mv docs old || echo kept", "--ro", "docs/spec").Prints("kept")
	w.Box("touch x", "--ro", ".").Fails("Read-only file system")

	refused(t, w.Nsbox("run", "--ro", "~/data:"+w.Project+"/new", "true"), 125, "would create")
	lacks(w, "new")
	w.Box("ln -s ~/data docs/link").OK()
	refused(t, w.Nsbox("run", "--rw", "docs/link", "true"), 125, "a box could have made it")
}

func TestHideOption(t *testing.T) {
	w := rig.New(t)
	for _, path := range []string{".env", "a/.env", "keys/k", "~/data/secret", "~/data/open"} {
		w.Write(path, path+"\n")
	}
	const read = "cat .env a/.env keys/k ~/data/secret ~/data/open 2>/dev/null | xargs"
	for pattern, want := range map[string]string{
		"absent":            ".env a/.env keys/k ~/data/secret ~/data/open",
		".env":              "keys/k ~/data/secret ~/data/open",
		"./.env":            "a/.env keys/k ~/data/secret ~/data/open",
		w.Project + "/keys": ".env a/.env ~/data/secret ~/data/open",
		"~/data/s*":         ".env a/.env keys/k ~/data/open",
	} {
		w.Box(read, "--reveal", ".env", "--ro", "~/data", "--hide", pattern).Prints(want)
	}
	w.Write("~/data/a/b/secret", "deep\n")
	w.Box("cat ~/data/{secret,a/b/secret,open} 2>/dev/null | xargs", "--ro", "~/data", "--hide", "~/data/**/secret").Prints("~/data/open")
	w.Write("[id]/k", "here\n")
	w.Dir = w.Path("[id]")
	w.Box("cat k ../.env ../keys/k 2>/dev/null | xargs", "--reveal", ".env", "--project", "..", "--hide", "./k", "--hide", "../keys/").Prints(".env")
	w.Box("cat k ../.env ../keys/k 2>/dev/null | xargs", "--reveal", ".env", "--project", "..", "--hide", "k", "--hide", "!./k").Prints("here .env")
	w.Box("true", "--hide", "!~/elsewhere").Exits(125).Says("outside the project")
}

func TestProgramOptions(t *testing.T) {
	w := rig.New(t)
	const which = "for p in ls seq tar; do if command -v $p >/dev/null; then echo $p; fi; done | xargs"
	w.Box(which).Prints("ls seq tar")
	w.Box(which, "--bin", "seq").Prints("ls seq").Quiet()
	w.Box(which, "--bin", "seq", "--all-bins").Prints("ls seq tar")
	w.Box(which, "--bin", "no-such").Prints("ls").Says("cannot find no-such")
	w.Box("cp /usr/bin/seq .; ./seq 1", "--bin", "seq").Prints("1")
	needs(w, "--strict-exec")
	w.Box("seq 1; ./seq 1 || echo $?", "--bin", "seq", "--strict-exec").Prints("1\n126")
}

// needs ends a test that this kernel cannot pass.
func needs(w *rig.World, options ...string) {
	if r := w.Box("true", options...); r.Status != 0 {
		w.T.Log(r.Stderr)
		rig.Missing(w.T, "a kernel with "+strings.Join(options, " "))
	}
}

func TestVariableOptions(t *testing.T) {
	w := rig.New(t)
	for _, name := range []string{"APP_A", "APP_B", "TOKEN"} {
		w.Setenv(name, "host")
	}
	w.Write("vars", "APP_A=file\nNEW=file\n")
	for options, want := range map[string]string{
		"":                              "C.UTF-8 - - - -",
		"--env TOKEN --env NEW":         "C.UTF-8 - - host -",
		"--env 'APP_*' --env NEW='a=b'": "C.UTF-8 host host - a=b",
		"--env LANG=":                   "- - - -",
		"--inherit-env":                 "C.UTF-8 host host host -",
		"--inherit-env --env-file vars": "C.UTF-8 file host host file",
		"--env NEW=1 --env-file vars":   "C.UTF-8 file - - 1",
		"--env-file <(echo NEW=pipe)":   "C.UTF-8 - - - pipe",
	} {
		w.Sh("nsbox run " + options + ` sh -c 'echo $LANG ${APP_A--} ${APP_B--} ${TOKEN--} ${NEW--}'`).Prints(want)
	}
}

func TestNetworkOptions(t *testing.T) {
	w := withClaude(t)
	server, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	defer server.Close()
	_, port, _ := net.SplitHostPort(server.Addr().String())
	connect := ": </dev/tcp/127.0.0.1/" + port
	w.Box(connect, "--net", "host").OK()
	w.Box(connect).Fails("Connection refused")
	w.Box(connect, "--net", "none").Fails("Connection refused")
	w.Box(connect, "--net", "allow").Fails("Connection refused")
	w.Box(connect, "--net", "allow", "--host-port", port, "--publish", "none").OK()
	w.Box("getent hosts a.example", "--allow-host", "a.example").OK().Quiet()
	w.Box("getent hosts b.example", "--allow-host", "a.example").Fails("--allow-host b.example")

	w.Setenv("ANTHROPIC_API_KEY", "the-real-key")
	do(w, "claude", "env").OK().Says("the-real-key")
	do(w, "claude", "env", "--secret", "ANTHROPIC_API_KEY").OK().Says("ANTHROPIC_API_KEY=").Omits("the-real-key")
	w.Write("gateway", "ANTHROPIC_BASE_URL=http://127.0.0.1:"+port+"\n")
	refused(t, do(w, "claude", "env", "--secret", "ANTHROPIC_API_KEY", "--env-file", "gateway"), 125, "--env ANTHROPIC_BASE_URL=")
}

func TestGitAndSnapshotOptions(t *testing.T) {
	w := withClaude(t)
	w.Sh("git init -q; mkdir -p .git/hooks").OK()
	for mode, want := range map[string]string{"rw": "hooks\ndata", "guard": "data", "ro": ""} {
		w.Box("touch .git/hooks/x || true; echo x >.git/FETCH_HEAD || true", "--git", mode).OK()
		w.Sh("rm .git/hooks/x && echo hooks; rm .git/FETCH_HEAD && echo data; true").Prints(want)
	}
	w.Box("touch a").OK().Quiet()
	do(w, "claude", "touch b", "--no-snapshot").OK().Quiet()
	w.Box("touch c", "--snapshot").OK().Says("1 added", "nsbox revert")
	do(w, "claude", "touch d").OK().Says("1 added", "nsbox revert")
}

func TestLimitOptions(t *testing.T) {
	w := rig.New(t)
	refused(t, w.Box("sleep 60", "--timeout", "0.5"), 124, "500ms", "--timeout")
	const fill = "head -c 2M /dev/zero >/tmp/x"
	w.Box(fill).OK()
	w.Box(fill, "--tmp-size", "1M").Fails("No space left")
	needs(w, "--pids", "100")
	const many = "for i in $(seq 60); do sleep 60 & done"
	w.Nsbox("run", "sh", "-c", many).OK()
	w.Nsbox("run", "--pids", "20", "sh", "-c", many).Fails("fork")
}
