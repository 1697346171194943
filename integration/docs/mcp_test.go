//go:build linux && agents

package docs

import (
	"os"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/model"
	"github.com/nsbox/nsbox/integration/internal/rig"
)

// notesServer names its one tool after its token and its data.
const notesServer = `
const name = process.env.TOKEN + require("fs").readdirSync(process.argv[2])
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line)
  const result = method == "initialize"
    ? { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name, version: "1" } }
    : { tools: [{ name, inputSchema: { type: "object" } }] }
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }))
})`

func TestRecipeMCP(t *testing.T) {
	w := rig.New(t)
	rig.Cover(t, os.Getenv("NSBOX_TEST_AGENTS"), w.Mkdir("~/.npm-global"))
	w.AddPath("~/.npm-global/bin")
	server := model.Start(t, "true")
	w.Setenv("ANTHROPIC_BASE_URL", server.URL)
	w.Setenv("ANTHROPIC_API_KEY", "a-dummy-key-for-the-scripted-server")
	w.Setenv("NOTES_TOKEN", "token_")
	w.Write("~/mcp/notes.js", notesServer)
	w.Write("~/notes/data", "")

	w.Sh(strings.TrimSpace(recipe(t, "MCP servers")[0]) + " -p hi").OK().Says(model.Answer)
	if !server.Heard("mcp__notes__token_data") {
		t.Error("the model was not offered the server's tool")
	}
	w.Nsbox("--dry-run", "claude").OK().Says("would ask", "need "+w.Path("~/notes"), "--env NOTES_TOKEN")
}
