//go:build linux && agents

package agents

import (
	"slices"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/model"
	"github.com/nsbox/nsbox/integration/internal/rig"
)

// Gemini loads the project's .env by itself, and its hooks with that.
func TestEnvFileBreaksNoTurn(t *testing.T) {
	for name, options := range map[string][]string{"masked": nil, "hidden": {"--hide", ".env"}} {
		t.Run(name, func(t *testing.T) {
			const secret = "sk_live_51Hxk29dJq0"
			w := rig.New(t)
			server := gemini.setUp(w, "cat .env; git add -A; found=$(git ls-files); echo $found >found")
			w.Write(".env", "STRIPE_SECRET_KEY="+secret)
			w.Nsbox(slices.Concat(options, []string{gemini.name}, gemini.turn)...).OK().Says(model.Answer).Omits("EACCES")
			w.Sh("cat found").Prints("script.sh")
			w.Sh("cat ~/.local/state/nsbox/events/*").OK().Says(`"kind":"turn"`)
			if server.Heard(secret) {
				t.Error("the model heard the secret")
			}
		})
	}
}
