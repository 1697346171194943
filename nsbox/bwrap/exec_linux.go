package bwrap

import (
	"math"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/bwrap/internal/detached"
	"github.com/nsbox/nsbox/nsbox/internal/spawn"
)

// defaultPath is glibc's, for a command without a PATH.
const defaultPath = "/bin:/usr/bin"

// vector returns a null-terminated array of C strings that the child can edit.
func (c *script) vector(list []string) []uintptr {
	array := detached.New[uintptr](c.Program, len(list)+1)
	for i, text := range list {
		array[i] = c.String(text)
	}
	return array
}

// changeFolder moves to --chdir, or else to the first that exists of the caller's
// folder, $HOME and /. It returns the environment, whose PWD says which.
func (c *script) changeFolder() (env []uintptr) {
	c.Env.Set("PWD", "/")
	list := c.Env.List()
	env = c.vector(list)
	pwd := &env[slices.Index(list, "PWD=/")]
	c.Call("chdir /", unix.SYS_CHDIR, c.String("/"))

	if dir := c.sandbox.Chdir; dir != nil {
		c.Call("Can't chdir to "+*dir, unix.SYS_CHDIR, c.String(*dir))
		*pwd = c.String("PWD=" + *dir)
		return env
	}
	var done detached.Label
	home, _ := c.Env.Get("HOME")
	for _, dir := range []string{c.cwd, home} {
		var next detached.Label
		c.Else(c.Call("", unix.SYS_CHDIR, c.String(dir)), &next)
		c.Set(pwd, c.String("PWD="+dir))
		c.Goto(&done)
		c.Mark(&next)
	}
	c.Mark(&done)
	return env
}

func (c *script) loadFilters() {
	for _, filter := range c.filters {
		// struct sock_fprog. The kernel refuses a length that is cut short here.
		program := [2]uintptr{uintptr(min(len(filter)/8, math.MaxUint16)), spawn.Slice(c.Script, filter)}
		c.Call(stepSeccomp, unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, spawn.Ref(c.Script, &program))
	}
}

// execute does as execvp: it tries each folder of PATH, runs a file of unknown
// format with the shell, and prefers EACCES to a later "not here". It makes no
// other system call, since the filters are in force.
func (c *script) execute(env []uintptr) {
	name, args := c.Command[0], slices.Clone(c.Command)
	if name == "/proc/self/exe" {
		args[0] = "bwrap" // this binary is bubblewrap only under that name
	} else if c.Argv0 != nil {
		args[0] = *c.Argv0
	}
	// One array serves both: the shell's arguments begin a place earlier.
	shell := c.vector(slices.Concat([]string{"/bin/sh"}, args))
	argv, envp, argv0 := spawn.Slice(c.Script, shell[1:]), spawn.Slice(c.Script, env), shell[1]
	step, errno, denied := "execvp "+name, &c.Caught()[1], c.word()

	for _, candidate := range c.candidates() {
		var next, tried, retried detached.Label
		file := c.String(candidate)
		c.Else(c.Call(step, unix.SYS_EXECVE, file, argv, envp), &tried)
		c.Mark(&tried)
		c.If(errno, uintptr(unix.ENOEXEC), func() {
			c.Set(&shell[1], file)
			c.Else(c.Call(step, unix.SYS_EXECVE, shell[0], spawn.Slice(c.Script, shell), envp), &retried)
			c.Mark(&retried)
			c.Set(&shell[1], argv0)
		})
		c.If(errno, uintptr(unix.EACCES), func() { c.Set(denied, 1) })
		for _, notHere := range []unix.Errno{unix.ENOENT, unix.EACCES, unix.ENOTDIR, unix.ESTALE, unix.ENODEV, unix.ETIMEDOUT} {
			c.If(errno, uintptr(notHere), func() { c.Goto(&next) })
		}
		c.Goto(&c.failure)
		c.Mark(&next)
	}
	c.If(denied, 1, func() { c.Set(errno, uintptr(unix.EACCES)) })
	c.Goto(&c.failure)
}

func (c *script) candidates() (files []string) {
	name := c.Command[0]
	if name == "" || strings.Contains(name, "/") {
		return []string{name}
	}
	search, ok := c.Env.Get("PATH")
	if !ok {
		search = defaultPath
	}
	for folder := range strings.SplitSeq(search, ":") {
		if folder != "" { // which is the current one
			folder += "/"
		}
		files = append(files, folder+name)
	}
	return files
}
