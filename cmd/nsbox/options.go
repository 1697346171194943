package main

// use is a set of commands.
type use uint16

const (
	forStart use = 1 << iota // run, and the agents
	forWhy
	forDoctor
	forTrust
	forDiff
	forUndo
	forSessions
	forGC

	forPolicy  = forStart | forWhy | forDoctor
	forHistory = forDiff | forUndo | forSessions
)

// option is one flag. The parser, the help and the completions all read this table.
type option struct {
	name  string
	value string // its placeholder; empty for a switch, and a|b for a choice
	help  string
	use   use
}

var options = []option{
	{"project", "DIR", "the writable workspace (default: $PROJECT_DIR, or the current folder)", forPolicy | forHistory | forTrust},
	{"profile", "NAME", "use that agent's box for another command", forStart | forWhy | forHistory | forTrust | forGC},
	{"ro", "PATH", "show a host path, read-only; SRC:DST moves it", forPolicy},
	{"rw", "PATH", "show a host path, writable; SRC:DST moves it", forPolicy},
	{"hide", "PATTERN", "make matching paths unreadable, written as in .gitignore", forPolicy},
	{"bin", "NAME", "have only the base programs, and those named", forPolicy},
	{"all-bins", "", "have all programs", forPolicy},
	{"strict-exec", "", "let the kernel enforce the programs, and run nothing writable", forPolicy},
	{"env", "NAME[=VALUE]", "pass or set a variable; PREFIX_* passes several", forPolicy},
	{"env-file", "FILE", "load NAME=VALUE lines", forPolicy},
	{"inherit-env", "", "pass all variables", forPolicy},
	{"net", "host|none|allow", "the network (default: host)", forPolicy},
	{"allow-host", "HOST[:PORT]", "allow a host, *.domain or @set, and imply --net allow", forPolicy},
	{"host-port", "PORT", "in allow mode, reach this port of the host", forPolicy},
	{"publish", "PORT", "in allow mode, publish only the ports named, or none", forPolicy},
	{"secret", "NAME", "give the box a placeholder for this key, and add the key outside", forPolicy},
	{"git", "guard|ro|rw", "what the box may do to the repository (default: guard)", forPolicy},
	{"snapshot", "", "record the project first, for undo (default for agents)", forPolicy},
	{"no-snapshot", "", "do not record it (default for run)", forPolicy},
	{"no-continue", "", "do not add the agent's --continue", forPolicy},
	{"timeout", "DURATION", "end the box after, say, 90s or 2h", forPolicy},
	{"pids", "N", "limit processes and threads", forPolicy},
	{"tmp-size", "SIZE", "limit /tmp to, say, 512M", forPolicy},
	{"host-proc", "", "use the host's /proc, which shows its processes and their command lines", forPolicy},
	{"dry-run", "", "print the policy with its origins, and change nothing", forStart},
	{"json", "", "print JSON; with an agent or run, as --dry-run", forPolicy | forDiff | forSessions | forGC},
	{"session", "ID", "start from this session, not the latest", forDiff | forUndo},
	{"stat", "", "print one line for each file", forDiff},
	{"yes", "", "do not ask", forUndo | forTrust},
}
