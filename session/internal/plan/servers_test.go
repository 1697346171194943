package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestNamedServers(t *testing.T) {
	const (
		mcp   = `{"mcpServers": {"m": {"url": "http://localhost:4000/mcp"}}}`
		cline = `{"providers": {"p": {"settings": {"baseUrl": "http://localhost:4000"}}}}`
		maven = `<settings xmlns="http://maven.test/1">
			<!-- <mirror><url>http://sample.test</url></mirror> -->
			<mirrors><mirror><url>https://nexus.test:8443/all</url></mirror></mirrors></settings>`
	)
	type files = map[string]string
	for name, c := range map[string]struct {
		files       files
		env         []string
		request     Request
		opens, asks string
	}{
		"nothing":            {request: agent("claude"), env: []string{"APP_BASE_URL=http://localhost:3000", "OPENAI_BASE_URL=http://localhost:1"}},
		"a base URL":         {request: agent("claude"), env: []string{"ANTHROPIC_BASE_URL=http://127.0.0.1:4000"}, opens: "4000"},
		"every address":      {request: agent("qwen"), env: []string{"OPENAI_BASE_URL=http://0.0.0.0:4000/v1"}, opens: "4000"},
		"a gateway":          {request: agent("crush"), env: []string{"ANTHROPIC_API_ENDPOINT=https://me:pw@llm.test"}, opens: "llm.test:443"},
		"an IPv6 address":    {request: agent("codex"), env: []string{"OPENAI_BASE_URL=http://[fd00::1]/v1"}, opens: "[fd00::1]:80"},
		"another mode":       {request: agent("codex").with("net", "allow"), env: []string{"OPENAI_BASE_URL=http://localhost:4000"}},
		"a typed variable":   {request: agent("claude").with("env", "ANTHROPIC_BASE_URL=http://localhost:4000", "env", "APP_BASE_URL=http://localhost:3000"), opens: "4000"},
		"your env file":      {request: agent("claude").with("env-file", "../e"), files: files{"~/e": "ANTHROPIC_BASE_URL=http://localhost:4000"}, opens: "4000"},
		"the project's":      {request: agent("claude").with("env-file", "e"), files: files{"~/app/e": "ANTHROPIC_BASE_URL=http://localhost:4000"}, asks: "4000"},
		"a flag":             {request: agent("qwen", "--openai-base-url", "http://localhost:4000"), opens: "4000"},
		"a setting, typed":   {request: agent("codex", "-c", `model_providers.m={base_url="http://localhost:4000"}`), opens: "4000"},
		"a provider by name": {request: agent("codex", "--oss", "--local-provider", "lmstudio"), opens: "1234"},
		"an agent's .env":    {request: agent("gemini"), files: files{"~/.gemini/.env": "export GOOGLE_GEMINI_BASE_URL='http://localhost:4000'\r\n"}, opens: "4000"},
		"settings that set variables": {request: agent("claude"), opens: "4000 proxy.test:3128", files: files{"~/.claude/settings.json": `{"env": {
			"ANTHROPIC_BASE_URL": "http://localhost:4000", "HTTPS_PROXY": "http://proxy.test:3128", "DATABASE_URL": "postgres://localhost:5432"}}`}},
		"a URL from a variable": {request: agent("opencode"), env: []string{"LLM=localhost:4000"}, opens: "4000",
			files: files{"~/.config/opencode/opencode.json": `{"provider": {"p": {"options": {"baseURL": "http://{env:LLM}/v1"}}}}`}},

		"your MCP server":     {request: agent("claude"), files: files{"~/.claude.json": mcp}, opens: "4000"},
		"another project's":   {request: agent("claude"), files: files{"~/.claude.json": `{"projects": {"/other": ` + mcp + "}}"}},
		"this project's":      {request: agent("claude"), files: files{"~/app/.mcp.json": mcp}, asks: "4000"},
		"both name it":        {request: agent("claude"), files: files{"~/app/.mcp.json": mcp, "~/.claude.json": mcp}, opens: "4000"},
		"typed, but writable": {request: agent("claude", "--mcp-config", "m.json"), files: files{"~/app/m.json": mcp}, asks: "4000"},
		"yours, but writable": {request: agent("claude"), files: files{"~/app/m.json": mcp, "~/.claude.json": "->~/app/m.json"}, asks: "4000"},
		"behind a bridge": {request: agent("claude"), opens: "4000",
			files: files{"~/.claude.json": `{"mcpServers": {"m": {"command": "npx", "args": ["mcp-remote@1", "http://localhost:4000", "http://localhost:1"]}}}`}},
		"a project's private address": {request: agent("claude"), asks: "10.0.0.5:80",
			files: files{"~/app/.mcp.json": `{"mcpServers": {"a": {"url": "http://10.0.0.5"}, "b": {"url": "https://public.test"}}}`}},
		"a project's base URL": {request: agent("claude"), asks: "4000",
			files: files{"~/app/.claude/settings.json": `{"env": {"ANTHROPIC_BASE_URL": "http://localhost:4000"}}`}},
		"a login whose URL stays": {request: agent("cline"), files: files{"~/.cline/data/settings/providers.json": cline}, opens: "4000"},
		"a login that goes back whole": {request: agent("mine"), asks: "4000", files: files{"~/login.json": `{"url": "http://localhost:4000"}`,
			"~/.config/nsbox/config.toml": "[profiles.mine]\nfind = ['mine']\nhome.login = ['login.json']\nreturn.'login.json' = ['*']\nfollow.s.in = ['~/login.json']\nfollow.s.urls = ['url']"}},

		"npm": {opens: "4873 npm.test:443",
			files: files{"~/.npmrc": "registry=http://localhost:4873/\n@a:registry = https://npm.test\ninit-author-url=http://localhost:1\n; registry=http://localhost:2"}},
		"the project's registry": {files: files{"~/app/.npmrc": "registry=http://localhost:4873/"}, asks: "4873"},
		"pip":                    {files: files{"~/.config/pip/pip.conf": "[global]\nextra-index-url =\n  http://a.test/simple\n  http://b.test/simple"}, opens: "a.test:80 b.test:80"},
		"uv":                     {files: files{"~/.config/uv/uv.toml": "[[index]]\nurl = \"http://localhost:3141\""}, opens: "3141"},
		"cargo":                  {files: files{"~/.cargo/config.toml": "[source.m]\nregistry = 'sparse+https://crates.test/'"}, opens: "crates.test:443"},
		"maven":                  {files: files{"~/.m2/settings.xml": maven}, opens: "nexus.test:8443"},
		"go":                     {env: []string{"GOPROXY=http://localhost:3000,https://go.test|direct"}, opens: "3000 go.test:443"},
		"maven's proxy":          {files: files{"~/.m2/settings.xml": "<settings><proxies><proxy>\n<port>3128</port><host>p.test</host></proxy></proxies></settings>"}, opens: "p.test:3128"},
		"gradle's proxy":         {files: files{"~/.gradle/gradle.properties": "systemProp.https.proxyHost=127.0.0.1\nsystemProp.https.proxyPort=3128"}, opens: "3128"},
		"pip's proxy":            {files: files{"~/.config/pip/pip.conf": "[global]\nproxy = p.test:3128"}, opens: "p.test:3128"},
		"git's proxy":            {files: files{"~/.gitconfig": "[http]\nproxy = localhost:3128"}, opens: "3128"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newWorld(t, c.files).planAgent(c.request, c.env)
			var opens, asks []string
			for _, rule := range p.Rules {
				if strings.HasPrefix(rule.Origin, "named by ") && !strings.HasPrefix(rule.Origin, "named by /etc/") {
					opens = append(opens, rule.Value)
				}
			}
			for _, r := range p.Requests {
				asks = append(asks, r.Value)
			}
			if strings.Join(opens, " ") != c.opens || strings.Join(asks, " ") != c.asks {
				t.Errorf("opens %q and asks for %q; want %q and %q", opens, asks, c.opens, c.asks)
			}
			open := append(strings.Fields(strings.Trim(fmt.Sprint(p.Spec.Network.HostPorts), "[]")), p.Spec.Network.Allow...)
			for _, value := range append(opens, asks...) {
				if slices.Contains(open, value) != slices.Contains(opens, value) {
					t.Errorf("the spec opens %q", open)
				}
			}
		})
	}
}
