//go:build linux

package network

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// puppetName is the name under which the test binary is a Go client and server.
const puppetName = "puppet"

// puppetMain obeys each line of stdin, VERB ARGUMENT, and answers with a line.
func puppetMain() (status int) {
	listeners := map[string]net.Listener{}
	verbs := map[string]func(string) (string, error){
		"get":      get,
		"download": timeDownload,
		"connect":  timeConnection,
		"listen": func(at string) (_ string, err error) {
			if listeners[at], err = net.Listen("tcp", at); err == nil {
				go rig.ServeTCP(listeners[at], say("box"))
			}
			return "", err
		},
		"close": func(at string) (string, error) { return "", listeners[at].Close() },
	}
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		verb, argument, _ := strings.Cut(orders.Text(), " ")
		answer, err := verbs[verb](argument)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		fmt.Println(strings.TrimSpace(answer))
	}
	return 0
}

func get(url string) (string, error) {
	answer, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return "", errors.New(answer.Status)
	}
	body, err := io.ReadAll(answer.Body)
	return string(body), err
}

// installPuppet puts ./puppet in the project.
func installPuppet(w *rig.World) {
	w.T.Helper()
	if !w.Exists(puppetName) {
		rig.Check(w.T, os.Chmod(w.Write(puppetName, w.Read("/proc/self/exe")), 0o755))
	}
}

// puppet is a running one.
type puppet struct {
	w       *rig.World
	cmd     *exec.Cmd
	orders  io.WriteCloser
	answers *bufio.Scanner
	stderr  strings.Builder
}

// startPuppet runs one in `nsbox run OPTIONS`, or outside if there are none.
func startPuppet(w *rig.World, options ...string) *puppet {
	w.T.Helper()
	installPuppet(w)
	p := &puppet{w: w, cmd: w.Command(w.Path(puppetName))}
	if len(options) > 0 {
		p.cmd = w.Command(rig.Binary, slices.Concat([]string{"run"}, options, []string{"--", w.Path(puppetName)})...)
	}
	p.cmd.Stderr = &p.stderr
	stdout, err := p.cmd.StdoutPipe()
	rig.Check(w.T, err)
	p.answers = bufio.NewScanner(stdout)
	p.orders, err = p.cmd.StdinPipe()
	rig.Check(w.T, err)
	rig.Check(w.T, p.cmd.Start())
	w.T.Cleanup(func() { p.end() })
	return p
}

func (p *puppet) do(verb, argument string) string {
	p.w.T.Helper()
	fmt.Fprintln(p.orders, verb, argument)
	if !p.answers.Scan() {
		p.w.T.Fatalf("%s %s: %s", verb, argument, p.end())
	}
	return p.answers.Text()
}

// end waits for the puppet and its box, and returns their stderr.
func (p *puppet) end() string {
	p.orders.Close()
	_ = p.cmd.Wait() // do has reported a failure
	return p.stderr.String()
}
