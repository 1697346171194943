package profile

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/tomlfile"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// Installs returns the profile's install folders, and those of the other built-in
// agents, which any box may find on PATH. Parsing those profiles whole would slow
// every start, so each keeps the key on one line.
func (p *Profile) Installs() []toolchain.AgentInstall {
	all := Profile{installs: slices.Clip(p.installs)}
	files, _ := builtin.ReadDir("builtin") // embedded and tested, so nothing here fails
	for _, f := range files {
		data, _ := builtin.ReadFile("builtin/" + f.Name())
		if at := bytes.Index(data, []byte("\ninstalls.")); at >= 0 && f.Name() != p.Name+".toml" {
			line, _, _ := bytes.Cut(data[at+1:], []byte("\n"))
			fields, _ := tomlfile.Parse(line)
			for _, field := range fields[1:] { // the first is the table itself
				_ = all.addInstall(field)
			}
		}
	}
	return all.installs
}

func (p *Profile) addInstall(f tomlfile.Field) error {
	dir, inHome := strings.CutPrefix(f.Key[2], "~/")
	if !inHome || !filepath.IsLocal(dir) || !f.List {
		return f.Errorf("bad install folder %q", f.Key[2]).Hint("give a folder in the home, and the programs that it runs: installs.Tool.\"~/.tool/versions\" = []")
	}
	p.installs = append(p.installs, toolchain.AgentInstall{Name: f.Key[1], Dir: dir, Runs: f.Values})
	return nil
}
