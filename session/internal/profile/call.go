package profile

import (
	"cmp"
	"slices"
	"strings"
)

// Call is one start of an agent.
type Call struct {
	Args []string // without the program's name
	Env  []string // NAME=VALUE, for what flags alone cannot switch off

	// NoProject is set if the call has no use for a project, as --version has none.
	NoProject bool
	// Aside is set for such a call, and for one about the agent's own set-up, such as mcp list.
	// Those also work in a folder that nsbox refuses as a project, such as the home.
	Aside bool
	// Chats is set if the call starts a chat.
	Chats bool

	// AddsSkip is set if Args has flags that skip prompts, and the user did not give them.
	AddsSkip bool

	// RefusesRoot is set if the agent would refuse these arguments as root.
	// Profile.RootHint says what to do.
	RefusesRoot bool

	// Background is the argument, if any, that asks for work to outlast the command.
	Background string
}

// Call adds the profile's flags to the user's arguments.
func (p *Profile) Call(args []string, autoContinue bool) Call {
	line := p.scan(args)
	call := Call{NoProject: line.has(p.NoProject)}
	call.Aside = call.NoProject || !p.isSession(line) && p.isAboutSetUp(args, line.sub)
	if i := slices.IndexFunc(p.Background, func(word string) bool { return line.has([]string{word}) }); i >= 0 && !call.NoProject {
		call.Background = p.Background[i]
	}
	if !p.isSession(line) {
		call.Args = slices.Clone(args)
		return call
	}

	call.Chats = !call.NoProject
	if autoContinue && line.sub == "" && !call.NoProject && !line.hasFlag(p.Continue, p.ContinueUnless) {
		call.Args = append(call.Args, p.Continue...)
	}
	if !line.hasFlag(p.Args, p.ArgsUnless) {
		call.Args = append(call.Args, p.Args...)
	}
	skip, own := p.skipPromptsFor[line.sub]
	if !own {
		skip = p.SkipPrompts
	}
	// Some parsers see a subcommand only if it comes before these flags.
	call.Args = append(call.Args, args[:line.afterSub]...)
	if len(skip) > 0 && !line.hasFlag(skip, p.SkipPromptsUnless) {
		call.Args, call.AddsSkip = append(call.Args, skip...), true
		call.Env = p.skipPromptsEnv
	}
	call.Args = append(call.Args, args[line.afterSub:]...)
	skips := len(skip) > 0 && slices.Contains(call.Args, skip[0])
	call.RefusesRoot = p.RootHint != "" && skips && !call.NoProject
	return call
}

// WithPrompts returns a profile whose calls leave the agent's prompts on.
func (p *Profile) WithPrompts() *Profile {
	other := *p
	other.SkipPrompts, other.skipPromptsFor = nil, nil
	return &other
}

// Resume returns the arguments that continue the chat which args began, with the
// user's flags and without the prompt. It returns nil if args begin no such chat.
// Chat is that chat's name, or "" if it is not known.
func (p *Profile) Resume(args []string, chat string) []string {
	line := p.scan(args)
	unknown := chat == "" && slices.Contains(p.resume, "{chat}")
	if len(p.resume) == 0 || unknown || !p.isSession(line) || line.has(p.NoProject) || line.has(p.resumeUnless) {
		return nil
	}
	resume := slices.Clone(p.resume)
	for i, word := range resume {
		if otherwise, ok := strings.CutPrefix(word, "{chat}"); ok {
			resume[i] = cmp.Or(chat, strings.TrimPrefix(otherwise, "|"))
		}
	}
	for _, f := range line.flags {
		switch {
		case f.among(p.resume) || f.among(p.resumeDrops):
		case f.joined:
			resume = append(resume, f.name+"="+f.values[0])
		default:
			resume = append(append(resume, f.name), f.values...)
		}
	}
	return resume
}

func (p *Profile) isSession(line commandLine) bool {
	return line.sub == "" || slices.Contains(p.SessionSubcommands, line.sub)
}
