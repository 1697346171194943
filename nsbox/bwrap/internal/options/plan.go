// Package options turns bubblewrap's command line into a plan. Its error texts
// are bubblewrap's, because callers and scripts match on them.
package options

// Plan is what a command line asks for.
type Plan struct {
	Help, Version bool // print that, and do nothing else
	LevelPrefix   bool
	Warnings      []Warning

	Command []string
	Argv0   *string
	Chdir   *string
	Env     Env

	User, IPC, PID, Net, UTS, Cgroup bool // the namespaces to unshare
	TryUser, TryCgroup               bool
	DisableUserns, AssertNoUserns    bool
	UID, GID                         *int
	Hostname                         *string
	Caps                             Caps

	Steps     []Step
	LockFiles []string

	SyncFD, BlockFD, InfoFD, StatusFD *int
	Seccomp                           *int
	AddedSeccomp                      []Filter

	NewSession, DieWithParent, AsPID1 bool
}

// Warning is a remark on the command line that does not stop the run.
type Warning struct {
	Text        string
	LevelPrefix bool // whether --level-prefix came before it
}

// Filter is a classic BPF program, as struct sock_filter entries.
type Filter []byte

// Kind says what a [Step] does.
type Kind uint8

// The kinds of step.
const (
	Bind Kind = iota
	BindFD
	BindData
	File
	Dir
	Symlink
	Tmpfs
	Proc
	Dev
	Mqueue
	Overlay
	TmpOverlay
	RemountRO
	Chmod
)

// Step is one operation on the file tree.
type Step struct {
	Kind Kind
	Dest string

	// Sources holds a bind's host path, a link's content, or an overlay's layers
	// from the bottom up, followed by its upper and work folders if it is writable.
	Sources []string
	FD      int

	ReadOnly, Devices, Try bool

	Mode uint32 // of what is created; it decides that of new parents too
	Size int64
}

// ParentMode returns the mode of the folders that are created on the way to
// Dest. They are closed to those whom Mode grants nothing.
func (s Step) ParentMode() uint32 {
	mode := uint32(0o755)
	if s.Mode&0o070 == 0 {
		mode &^= 0o050
	}
	if s.Mode&0o007 == 0 {
		mode &^= 0o005
	}
	return mode
}
