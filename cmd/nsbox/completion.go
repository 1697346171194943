package main

import (
	"fmt"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/command"
)

func completion(call *invocation) error {
	scripts := map[string]func(agents string) string{"bash": bashScript, "zsh": zshScript, "fish": fishScript}
	if args := call.request.Args; len(args) == 1 && scripts[args[0]] != nil {
		// The config allows only plain characters in an agent's name.
		return printText(scripts[args[0]](strings.Join(command.Agents(), " ")))
	}
	return hint.Errorf("completion needs the name of a shell").Hint("nsbox completion bash, zsh or fish")
}

// choices returns the words that an option takes, if they are few.
func choices(o command.Flag, agents string) string {
	switch {
	case o.Name == "profile":
		return agents
	case strings.Contains(o.Placeholder, "|"):
		return strings.ReplaceAll(o.Placeholder, "|", " ")
	}
	return ""
}

// commandNames lists all of the commands, or only those that wrap another program.
func commandNames(onlyWrappers bool, separator string) string {
	var names []string
	for _, c := range commands() {
		if c.wraps || !onlyWrappers {
			names = append(names, c.name)
		}
	}
	return strings.Join(names, separator)
}

func bashScript(agents string) string {
	var flags, valued []string
	cases := ""
	for _, o := range command.Flags() {
		flags = append(flags, "--"+o.Name)
		if o.Placeholder != "" {
			valued = append(valued, "--"+o.Name)
		}
		if words := choices(o, agents); words != "" {
			cases += fmt.Sprintf("\t--%s) words='%s' ;;\n", o.Name, words)
		}
	}
	return fmt.Sprintf(`_nsbox() {
	local cur=${COMP_WORDS[COMP_CWORD]} last=${COMP_WORDS[COMP_CWORD-1]} first= words= i
	# Bash makes a word of each = and : in --env=A=b or --ro a:/b.
	[[ $last == = ]] && last=${COMP_WORDS[COMP_CWORD-2]}
	[[ $cur == = ]] && cur=
	for ((i = 1; i < COMP_CWORD; i++)); do
		case ${COMP_WORDS[i]} in
		%[1]s) [[ ${COMP_WORDS[i+1]} == = ]] || ((i++)) ;;
		= | :) ((i++)) ;;
		--) return ;;
		-*) ;;
		*) first=${first:-${COMP_WORDS[i]}} ;;
		esac
	done
	[[ " %[2]s " == *" $first "* ]] && return
	case $last in
%[3]s	%[1]s) return ;;
	completion) words='bash zsh fish' ;;
	*)
		[[ $first ]] || words='%[2]s %[4]s'
		[[ $cur == -* ]] && words='%[5]s'
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$cur")
}
complete -o default -F _nsbox nsbox
`, strings.Join(valued, "|"), agents, cases, commandNames(false, " "), strings.Join(flags, " "))
}

func zshScript(agents string) string {
	specs := ""
	for _, o := range command.Flags() {
		spec := "*--" + o.Name
		if o.Placeholder != "" {
			spec += "="
		}
		spec += "[" + strings.NewReplacer("'", `'\''`, ":", `\:`, "]", `\]`).Replace(o.Help) + "]"
		if words := choices(o, agents); words != "" {
			spec += ":value:(" + words + ")"
		} else if o.Placeholder != "" {
			spec += ":value:_files"
		}
		specs += "\t'" + spec + "'\n"
	}
	return fmt.Sprintf(`#compdef nsbox
_nsbox() {
local context state state_descr line
local -A opt_args
local -a flags=(
%s)
_arguments -A '-*' $flags '1:command:(%s %s)' '*:: :->rest'
[[ $state == rest ]] || return
case $words[1] in
%s) _arguments -S -A '-*' $flags '*:: :_normal' ;;
completion) _arguments '1:shell:(bash zsh fish)' ;;
%s) _files ;;
*) _arguments $flags '*:path:_files' ;;
esac
}
if [[ $funcstack[1] == _nsbox ]]; then _nsbox "$@"; else compdef _nsbox nsbox; fi
`, specs, agents, commandNames(false, " "), commandNames(true, "|"), strings.ReplaceAll(agents, " ", "|"))
}

func fishScript(agents string) string {
	quote := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace
	first := fmt.Sprintf("complete -c nsbox -n 'not __fish_seen_subcommand_from %s %s' -f", agents, commandNames(false, " "))
	script := fmt.Sprintf("%s -a '%s' -d agent\n", first, agents)
	for _, c := range commands() {
		script += fmt.Sprintf("%s -a %s -d '%s'\n", first, c.name, quote(c.summary))
	}
	for _, o := range command.Flags() {
		script += fmt.Sprintf("complete -c nsbox -n 'not __fish_seen_subcommand_from %s' -l %s -d '%s'", agents, o.Name, quote(o.Help))
		if words := choices(o, agents); words != "" {
			script += " -x -a '" + words + "'"
		} else if o.Placeholder != "" {
			script += " -r"
		}
		script += "\n"
	}
	return script + "complete -c nsbox -n '__fish_seen_subcommand_from completion' -f -a 'bash zsh fish'\n"
}
