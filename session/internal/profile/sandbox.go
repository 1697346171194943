package profile

import "slices"

// Sandbox says when an agent runs its commands in a sandbox of its own, which needs
// mount namespaces. Of the fields, the first that says anything decides.
type Sandbox struct {
	Off, On  []string // flags and subcommands
	Variable string   // turns it on, unless it is empty, 0 or false

	// Settings has the file that wins first. A condition counts in the first file that
	// has its member, and turns the sandbox on if it holds.
	Settings []Test

	Default bool
}

// SandboxArgument returns the flag or subcommand of a call that turns the agent's own
// sandbox on or off, or "" if none does.
func (p *Profile) SandboxArgument(call Call) (argument string, on bool) {
	line := p.scan(call.Args)
	for i, word := range slices.Concat(p.Sandbox.Off, p.Sandbox.On) {
		if line.has([]string{word}) {
			return word, i >= len(p.Sandbox.Off)
		}
	}
	return "", false
}
