//go:build linux

package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestHelpAndVersion(t *testing.T) {
	w := rig.New(t)
	w.Dir = "/"
	for _, call := range []string{"--help", "-h", "help"} {
		w.Nsbox(call).OK().Quiet().Says("claude, cline, codex, copilot, crush, cursor, gemini, kilo, kimi, opencode, pi, qwen", "--project DIR")
	}
	for _, call := range []string{"help diff", "diff --help"} {
		w.Nsbox(strings.Fields(call)...).OK().Says("--stat").Omits("--net")
	}
	version := strings.TrimSpace(w.Nsbox("version").OK().Says("nsbox ").Stdout)
	w.Nsbox("--version").Prints(version)
	w.Nsbox("run", "--version").Prints(version)
}

// Each shell completes these, so that a stand-in for nsbox gets the words on the right.
var completions = map[string]string{
	"cla\t":                  "claude",
	"bo\t":                   "bot",
	"doc\t":                  "doctor",
	"--dry\t":                "--dry-run",
	"--net no\t":             "--net none",
	"--net=no\t":             "--net=none",
	"--net none cla\t":       "--net none claude",
	"--env=A=b cla\t":        "--env=A=b claude",
	"run --inh\t":            "run --inherit-env",
	"run --profile cur\t":    "run --profile cursor",
	"run --env-file uniq\t":  "run --env-file unique.txt",
	"diff uniq\t":            "diff unique.txt",
	"undo --ye\t":            "undo --yes",
	"completion fi\t":        "completion fish",
	"claude --strict-e\t":    "claude --strict-e",
	"claude uniq\t":          "claude unique.txt",
	"run -- cat --strict-\t": "run -- cat --strict-",
}

func TestCompletionInRealShells(t *testing.T) {
	const record = `nsbox() { echo "$*" >>~/typed; }`
	for name, c := range map[string]struct{ shell, rc, setUp string }{
		"bash":        {"bash", "~/.bashrc", "source <(nsbox completion bash); " + record},
		"zsh sourced": {"zsh", "~/.zshrc", "autoload compinit; compinit -u; source <(nsbox completion zsh); " + record},
		"zsh fpath":   {"zsh", "~/.zshrc", "nsbox completion zsh >~/_nsbox; fpath=(~ $fpath); autoload compinit; compinit -u; " + record},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Need(t, c.shell)
			w := withOwnAgent(t)
			w.Write("unique.txt", "")
			w.Write("~/.zshenv", "unsetopt global_rcs\n")
			w.Write(c.rc, c.setUp+"\nPS1='ready '\n")
			cmd := w.Command(c.shell, "-i")
			cmd.SysProcAttr.Setctty = true
			terminal, err := pty.StartWithAttrs(cmd, &pty.Winsize{Rows: 24, Cols: 200}, cmd.SysProcAttr)
			rig.Check(t, err)
			defer terminal.Close()
			for keys, want := range completions {
				awaitPrompt(t, terminal)
				w.Write("~/typed", "")
				_, err := io.WriteString(terminal, "nsbox "+keys+"\n")
				rig.Check(t, err)
				rig.Eventually(t, keys, func() bool { return strings.HasSuffix(w.Read("~/typed"), "\n") })
				if got := strings.TrimSpace(w.Read("~/typed")); got != want {
					t.Errorf("%q became %q, want %q", keys, got, want)
				}
			}
			rig.Check(t, cmd.Process.Kill())
			_ = cmd.Wait() // it was killed
		})
	}
}

func awaitPrompt(t *testing.T, terminal io.Reader) {
	t.Helper()
	for seen, next := "", make([]byte, 1); !strings.HasSuffix(seen, "ready "); seen += string(next) {
		if _, err := terminal.Read(next); err != nil {
			t.Fatalf("%v after %q", err, seen)
		}
	}
}

func TestCompletionInFish(t *testing.T) {
	rig.Need(t, "fish")
	w := withOwnAgent(t)
	w.Write("unique.txt", "")
	w.Mkdir("~/.local/share/fish/generated_completions") // or fish starts to make them
	for keys, want := range completions {
		typed := strings.TrimSuffix(keys, "\t")
		if want = want[strings.LastIndexByte(want, ' ')+1:]; strings.HasSuffix(typed, want) {
			want = ""
		}
		offers := w.Run(w.Command("fish", "-c", "nsbox completion fish | source; complete -C $argv[1] | cut -f1", "nsbox "+typed)).OK().Quiet()
		if got, _, _ := strings.Cut(offers.Stdout, "\n"); got != want {
			t.Errorf("%q offers %q, want %q", typed, offers.Stdout, want)
		}
	}
}
