package config

import "time"

// The values of [Net] and [Git].
const (
	NetHost, NetPublic, NetAllow, NetNone = "host", "public", "allow", "none"
	GitRW, GitGuard, GitRO                = "rw", "guard", "ro"
)

// Sets of commands, for [Spec.Commands]. An agent takes the options of run.
const (
	policy  = "run why doctor "
	history = "diff show undo revert sessions log "
	running = "exec allow stop "
	forks   = "forks apply drop "
	grant   = policy + "allow"
)

// This is the table of all options, in the order of the help. Paths are kept as
// written, so the code that uses one resolves ~/ and relative paths.
var (
	_ = add(Spec{Name: "project", Shape: Single, Placeholder: "DIR", Commands: policy + history + running + forks + "trust", Scope: CommandLine,
		Help:   "the writable workspace (default: the current folder)",
		Manual: "Your home, its parents and /tmp are refused, and a folder of keys or settings needs your yes.",
	}, Option[string]{parse: parseText})
	_ = add(Spec{Name: "profile", Shape: Single, Placeholder: "NAME", Commands: history + running + forks + "run why trust gc ps", Scope: CommandLine,
		Help: "use that agent's box; with run, for another command",
	}, Option[string]{parse: parseText})

	Preset = add(Spec{Name: "preset", Shape: Single, Placeholder: "NAME", Commands: "run why", Scope: OneRun,
		Help:   "add the options of [presets.NAME] in a config",
		Manual: "They win over the rest of the configs, and flags win over them.",
	}, Option[string]{parse: parseText})

	Repo = add(Spec{Name: "repo", Shape: Switch, Commands: policy,
		Help: "make the top of the git repository the project",
	}, Option[bool]{parse: parseBool, widens: turnsOn, effect: "a box that starts in a subfolder can change the whole repository"})

	Fork = add(Spec{Name: "fork", Shape: Single, Placeholder: "NAME", Commands: "run why " + history + running, Scope: OneRun,
		Help:   "work on this private copy of the project; a start makes it if it is new",
		Manual: "Its commits arrive as nsbox/NAME, for git merge. No file of the project changes until you merge or apply.",
	}, Option[string]{parse: func(name string) (string, error) { return name, nil }})

	From = add(Spec{Name: "from", Shape: Single, Placeholder: "REF", Commands: "run why", Scope: OneRun,
		Help: "start a new fork clean at this commit, with the project's ignored files",
	}, Option[string]{parse: func(ref string) (string, error) { return ref, nil }})

	RO = add(Spec{Name: "ro", Shape: List, Placeholder: "PATH", Commands: grant,
		Help:   "show a host path, read-only; SRC:DST moves it",
		Manual: "The deeper path wins, whatever the order. With ? before it, a path may be missing.",
	}, Option[string]{parse: parseText, widens: always[string], effect: "the box can read this host path"})
	RW = add(Spec{Name: "rw", Shape: List, Placeholder: "PATH", Commands: grant,
		Help: "show a host path, writable; SRC:DST moves it",
	}, Option[string]{parse: parseText, widens: always[string], effect: "the box can change this host path"})
	Hide = add(Spec{Name: "hide", Shape: List, Placeholder: "PATTERN", Commands: policy,
		Help:   "make matching paths unreadable, written as in .gitignore",
		Manual: "Outside the project, give a path that starts with ~/ or /.",
	}, Option[string]{parse: parseText, widens: doesMoreThanHide, effect: "can uncover what you hide, or cover a file outside the project"})

	Reveal = add(Spec{Name: "reveal", Shape: List, Placeholder: "PATTERN", Commands: grant,
		Help:   "show matching .env files as they are, secrets included",
		Manual: "The pattern is written as in .gitignore.",
	}, Option[string]{parse: parseText, widens: always[string], effect: "the box can read the secrets in these files"})
	Nested = add(Spec{Name: "nested", Shape: Switch, Commands: grant,
		Help:   "allow sandboxes inside the box, such as bubblewrap",
		Manual: "From one, a box can move .git or a hidden file out of its protection. It also reaches host sockets that appear after its start.",
	}, Option[bool]{parse: parseBool, widens: turnsOn, effect: "the box can move .git and hidden files out of their protection"})

	Bin = add(Spec{Name: "bin", Shape: List, Placeholder: "NAME", Commands: grant,
		Help:   "have only the base programs, and those named",
		Manual: "This is allowlist mode.",
	}, Option[string]{parse: parseText, widens: always[string], effect: "the box can run this program in allowlist mode"})
	AllBins = add(Spec{Name: "all-bins", Shape: Switch, Commands: grant,
		Help: "have all programs",
	}, Option[bool]{parse: parseBool, widens: isOn, effect: "turns the program allowlist off"})
	StrictExec = add(Spec{Name: "strict-exec", Shape: Switch, Commands: policy,
		Help:   "let the kernel enforce the programs, and run nothing writable",
		Manual: "It rules out nested sandboxes.",
	}, Option[bool]{parse: parseBool, widens: turnsOff, effect: "the kernel no longer enforces the allowlist"})

	Env = add(Spec{Name: "env", Shape: List, Placeholder: "NAME[=VALUE]", Commands: grant, sensitive: true,
		Help: "pass or set a variable; PREFIX_* passes several",
	}, Option[string]{parse: parseEnv, widens: always[string], effect: "passes or sets a variable, which can reveal a secret or redirect the agent's login"})
	EnvFile = add(Spec{Name: "env-file", Shape: List, Placeholder: "FILE", Commands: grant,
		Help:   "load NAME=VALUE lines",
		Manual: "Nothing in them is expanded.",
	}, Option[string]{parse: parseText, widens: always[string], effect: "loads variables from this file, whatever it holds then"})
	InheritEnv = add(Spec{Name: "inherit-env", Shape: Switch, Commands: grant,
		Help: "pass all variables",
	}, Option[bool]{parse: parseBool, widens: turnsOn, effect: "the box gets all your variables"})

	Net = add(Spec{Name: "net", Shape: Single, Placeholder: "public|allow|none|host", Commands: grant,
		Help:   "the network (default: public)",
		Manual: "The box has the internet but no private address, only what is allowed, no network, or the host's.",
	}, Option[string]{parse: oneOf(NetPublic, NetAllow, NetNone, NetHost), unset: NetPublic,
		widens: looser(NetNone, NetAllow, NetPublic, NetHost), effect: "opens more of the network"})
	AllowHost = add(Spec{Name: "allow-host", Shape: List, Placeholder: "HOST[:PORT]", Commands: grant, implies: assignment{Net.Name, NetAllow},
		Help:   "allow a host, *.domain or @set, and imply --net allow",
		Manual: "Without a port, it allows 80 and 443. With --net public, it opens a private host.",
	}, Option[string]{parse: parseText, widens: always[string], effect: "the box can reach this host"})
	HostPort = add(Spec{Name: "host-port", Shape: List, Placeholder: "PORT", Commands: grant,
		Help: "reach this port of the host",
	}, Option[uint16]{parse: parsePort, widens: always[uint16], effect: "the box can reach this local service"})
	Publish = add(Spec{Name: "publish", Shape: List, Placeholder: "PORT", Commands: grant, alone: "none",
		Help:   "publish only these ports (or HOST:BOX), or none",
		Manual: "By default, all of the box's ports appear on the host's loopback. 8080:3000 shows the box's port 3000 as 8080.",
	}, Option[PortMap]{parse: parsePublish, widens: publishes, effect: "the box answers on this port of the host"})
	Secret = add(Spec{Name: "secret", Shape: List, Placeholder: "NAME", Commands: grant, sensitive: true,
		Help:   "give the box a placeholder for this key, and add the key outside",
		Manual: "GH_TOKEN works in every profile, for gh and for git over HTTPS. registry:HOST adds your login to downloads from that package registry.",
	}, Option[string]{parse: parseSecret, widens: always[string], effect: "the box can use this key"})

	SSH = add(Spec{Name: "ssh", Shape: List, Placeholder: "HOST", Commands: grant,
		Help:   "let git and ssh log in to this host as you, with the keys outside",
		Manual: "HOST may be an alias, and have USER@ or :PORT.",
	}, Option[string]{parse: parseSSHHost, widens: always[string], effect: "the box can do all that you can on this host"})
	Sign = add(Spec{Name: "sign", Shape: Switch, Commands: grant,
		Help: "sign commits and tags as your git config says, with the key outside",
	}, Option[bool]{parse: parseBool, widens: turnsOn, effect: "the box can sign commits and tags as you"})
	Clipboard = add(Spec{Name: "clipboard", Shape: Switch, Commands: grant,
		Help: "let the box paste images, and no text",
	}, Option[bool]{parse: parseBool, widens: turnsOn, effect: "the box can read any image that you copy"})
	IDE = add(Spec{Name: "ide", Shape: Switch, Commands: grant,
		Help: "connect the agent to this project's editor window",
	}, Option[bool]{parse: parseBool, widens: turnsOn, effect: "the box can use your editor's tools, which run outside it"})
	ACP = add(Spec{Name: "acp", Shape: Switch, Commands: "run", Scope: OneRun,
		Help:   "keep an editor that speaks ACP with the command from acting for it",
		Manual: "It is on by itself if input and output are pipes, and the command line has the word acp, --acp or NAME-acp.",
	}, Option[bool]{parse: parseBool})
	GPU = add(Spec{Name: "gpu", Shape: Switch, Commands: grant,
		Help:   "use the machine's GPUs",
		Manual: "It serves NVIDIA, AMD, Intel and WSL. Without a GPU the box does not start.",
	}, Option[bool]{parse: parseBool, widens: turnsOn, effect: "the box can use your GPUs, and reach their driver in the kernel"})
	Git = add(Spec{Name: "git", Shape: Single, Placeholder: "guard|ro|rw", Commands: grant,
		Help:   "what the box may do to the repository (default: guard)",
		Manual: "The guard allows daily work, and keeps in the box what would make git run a command outside.",
	}, Option[string]{parse: oneOf(GitGuard, GitRO, GitRW), unset: GitGuard,
		widens: looser(GitRO, GitGuard, GitRW), effect: "the box can change more of the repository"})
	Snapshot = add(Spec{Name: "snapshot", Shape: Switch, Commands: policy,
		Help: "record the project first, for undo (default for agents)",
	}, Option[bool]{parse: parseBool, unset: true, widens: turnsOff, effect: "changes cannot be undone"})
	_ = add(Spec{Name: "no-snapshot", Shape: Switch, Commands: policy, negates: Snapshot.Name,
		Help: "do not record it (default for run)",
	}, Option[bool]{parse: parseBool})
	NoBrief = add(Spec{Name: "no-brief", Shape: Switch, Commands: policy,
		Help:   "do not tell the agent about its box",
		Manual: "Without its hooks, a checkpoint is taken every five minutes and not at each prompt.",
	}, Option[bool]{parse: parseBool, widens: turnsOn, effect: "the agent is not told of its box, and its prompts get no checkpoints"})
	AllowMissing = add(Spec{Name: "allow-missing", Shape: Switch, Commands: grant,
		Help: "start even if the box lacks a blocking hook, a policy or a provider's login",
	}, Option[bool]{parse: parseBool, widens: turnsOn, effect: "the agent starts without your blocking hooks or company policy"})
	NoContinue = add(Spec{Name: "no-continue", Shape: Switch, Commands: policy,
		Help: "do not add the agent's --continue",
	}, Option[bool]{parse: parseBool, widens: never[bool]})

	Notify = add(Spec{Name: "notify", Shape: Single, Placeholder: "COMMAND", Commands: policy,
		Help:   "run this outside when the agent stops, a request waits or the box ends",
		Manual: "The shell runs it, with NSBOX_EVENT, NSBOX_TEXT and NSBOX_PROJECT. A project's config cannot set it.",
	}, Option[string]{parse: parseText, widens: never[string]})

	Timeout = add(Spec{Name: "timeout", Shape: Single, Placeholder: "DURATION", Commands: policy,
		Help:   "end the box after, say, 90s or 2h",
		Manual: "It gets SIGTERM, and SIGKILL three seconds later.",
	}, Option[time.Duration]{parse: parseDuration, widens: raises[time.Duration], effect: "raises your time limit"})
	Pids = add(Spec{Name: "pids", Shape: Single, Placeholder: "N", Commands: policy,
		Help:   "limit processes and threads",
		Manual: "Root cannot be limited.",
	}, Option[int64]{parse: parseCount, widens: raises[int64], effect: "raises your limit on processes"})
	Memory = add(Spec{Name: "memory", Shape: Single, Placeholder: "SIZE", Commands: policy,
		Help:   "limit memory to, say, 4G",
		Manual: "At the limit the kernel kills a process, and nsbox says so. It needs cgroup v2.",
	}, Option[int64]{parse: parseMemory, widens: raisesCgroupLimit[int64], stricter: lowers[int64],
		effect: "replaces your limit on memory, and any limits of your cgroup"})
	CPUs = add(Spec{Name: "cpus", Shape: Single, Placeholder: "N", Commands: policy,
		Help:   "limit processor time to, say, 1.5 cores",
		Manual: "It needs cgroup v2.",
	}, Option[float64]{parse: parseCPUs, widens: raisesCgroupLimit[float64], stricter: lowers[float64],
		effect: "replaces your limit on processor time, and any limits of your cgroup"})
	TmpSize = add(Spec{Name: "tmp-size", Shape: Single, Placeholder: "SIZE", Commands: policy,
		Help:   "limit /tmp to, say, 512M",
		Manual: "/dev/shm and /var/tmp each get the same limit.",
	}, Option[int64]{parse: parseSize, widens: raisesTmpSize, effect: "lets /tmp take more memory"})
	HostProc = add(Spec{Name: "host-proc", Shape: Switch, Commands: grant,
		Help:   "use the host's /proc, which shows its processes and their command lines",
		Manual: "It is for hosts where a fresh one cannot be mounted.",
	}, Option[bool]{parse: parseBool, widens: turnsOn, effect: "the box sees the host's processes and their command lines"})

	// These have no flag. A lower value loses snapshots, and a higher one fills the disk.
	KeepSessions = add(Spec{Name: "keep-sessions", Shape: Single},
		Option[int64]{parse: positive(parseCount), widens: differs, effect: "changes when snapshots are deleted"})
	KeepSize = add(Spec{Name: "keep-size", Shape: Single},
		Option[int64]{parse: positive(parseSize), widens: differs, effect: "changes when snapshots are deleted"})
	MaxFileSize = add(Spec{Name: "max-file-size", Shape: Single},
		Option[int64]{parse: positive(parseSize), widens: differs, effect: "changes which files a snapshot leaves out"})

	SnapshotInclude = add(Spec{Name: "snapshot-include", Shape: List},
		Option[string]{parse: parseInclude, widens: always[string], effect: "snapshots hold this folder too, which takes time and disk"})

	_ = add(Spec{Name: "dry-run", Shape: Switch, Commands: "run", Scope: CommandLine,
		Help:   "print the policy with its origins, and change nothing",
		Manual: "Secrets are masked.",
	}, Option[bool]{parse: parseFlagBool})
	_ = addFlag("trace", "why", "run a command, and list what it missed in the box")
	_ = addFlag("json", policy+"diff show sessions log gc ps forks allow", "print JSON; with an agent or run, as --dry-run")
	_ = add(Spec{Name: "box", Shape: Single, Placeholder: "ID", Commands: running, Scope: CommandLine,
		Help: "the box that is meant, if not the project's only one",
	}, Option[string]{parse: parseText})
	_ = addFlag("save", "allow", "keep the grant for the project's later boxes")
	_ = addFlag("list", "allow", "list the requests that wait, and the saved answers")
	_ = addFlag("revoke", "allow", "withdraw the saved answers with these IDs")
	_ = add(Spec{Name: "session", Shape: Single, Placeholder: "ID", Commands: "diff undo", Scope: CommandLine,
		Help: "start from this session or turn, not the latest",
	}, Option[SessionID]{parse: ParseSession})
	_ = addFlag("remove", "shim", "delete the shims of these agents, or of all")
	_ = addFlag("markers", "apply", "write conflicts into the files, as git does")
	_ = addFlag("stat", "diff show", "print one line for each file")
	_ = addFlag("exit-code", "diff show", "exit with 1 if there is a difference")
	_ = addFlag("fix", "doctor", "show the change that lets a box start here, and offer to make it")
	_ = addFlag("yes", "undo revert gc trust apply drop allow doctor", "do not ask; with allow, accept the requests with these IDs")
)
