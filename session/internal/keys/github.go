package keys

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
)

// GitHubVariable is the name under which --secret takes the token.
const GitHubVariable = "GH_TOKEN"

// GitHub is the user's token for github.com.
type GitHub struct {
	token  string
	Source string // where it came from
}

// FindGitHub takes the token that was given, or else the one that the user's gh would use.
func FindGitHub(o Outside, given string) (*GitHub, error) {
	if given != "" {
		return &GitHub{given, "$" + GitHubVariable}, nil
	}
	if token := o.getenv("GITHUB_TOKEN"); token != "" {
		return &GitHub{token, "$GITHUB_TOKEN"}, nil
	}
	quietly := func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=0") }
	answer, err := o.ask(quietly, "gh", "auth", "token", "--hostname", "github.com")
	if token := strings.TrimSpace(answer); err == nil && token != "" {
		return &GitHub{token, "gh auth token"}, nil
	}
	return nil, hint.Errorf("you have no token for GitHub: %w", cmp.Or(err, errors.New("gh printed none"))).
		Hint("run gh auth login outside the box, or export %s", GitHubVariable)
}

// Gateway says which servers get the token.
func (g *GitHub) Gateway(listener *net.TCPListener, placeholder string) nsbox.Gateway {
	return nsbox.Gateway{
		Listener: listener, Key: g.token, Placeholder: placeholder,
		Hosts: []string{"github.com", "api.github.com", "uploads.github.com"},
		// Gh follows redirects to these through its socket, for releases and the logs of workflows.
		Downloads: []string{"codeload.github.com", "*.githubusercontent.com", "*.blob.core.windows.net"},
	}
}

// Env returns a box's variables with those that lead gh and git to the gateway.
//
// Git sends plain HTTP to it as to a proxy. A remote's URL thus keeps the name
// github.com, by which gh finds the repository.
func (*GitHub) Env(env []string, g nsbox.Gateway) []string {
	login := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + g.Placeholder))
	env = slices.Clone(env)
	for i, variable := range env {
		switch name, _, _ := strings.Cut(variable, "="); name {
		case GitHubVariable:
			env[i] = name + "=" + g.Placeholder
		case "GIT_CONFIG_PARAMETERS":
			env[i] += fmt.Sprintf(" 'url.http://github.com/.insteadOf=https://github.com/' 'http.http://github.com/.proxy=http://%s'"+
				" 'http.http://github.com/.extraHeader=Authorization: Basic %s'", g.Listener.Addr(), login)
		}
	}
	return env
}
