package session

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/control"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// BoxStatus describes a running box.
type BoxStatus struct {
	ID      string    `json:"id"`
	Project string    `json:"project"`
	Fork    string    `json:"fork,omitempty"`
	Profile string    `json:"profile"`
	PID     int       `json:"pid"` // of its supervisor, which is the process that started it
	Started time.Time `json:"started"`
	// State is "starting", "running", "suspended" or "unreachable". The last two
	// have no Ports.
	State   string          `json:"state"`
	Ports   []PublishedPort `json:"ports"`
	Waiting []string        `json:"waiting"` // the Text of each request that waits in its project

	// These are set only for a running box that has limits. Memory is in bytes.
	Memory      int64   `json:"memory,omitempty"`
	MemoryLimit int64   `json:"memory_limit,omitempty"`
	CPUSeconds  float64 `json:"cpu_seconds,omitempty"` // processor time so far
	CPULimit    float64 `json:"cpu_limit,omitempty"`
}

// PublishedPort is a port of a box, and where it appears on the host's loopback.
type PublishedPort struct {
	Host int `json:"host"`
	Box  int `json:"box"`
}

const (
	askAtOnce = 16 // how many boxes are asked at once; each takes a file descriptor
	askWithin = 5 * time.Second
)

// Boxes returns the user's running boxes, of every project, oldest first.
func Boxes(ctx context.Context, request Request) ([]BoxStatus, error) {
	in, all, err := listBoxes(request)
	list := make([]BoxStatus, len(all))
	var asking sync.WaitGroup
	for first := range min(askAtOnce, len(all)) {
		asking.Go(func() {
			for i := first; i < len(all); i += askAtOnce {
				list[i] = statusOf(ctx, all[i])
			}
		})
	}
	asking.Wait()
	for i, b := range all {
		list[i].Fork = forkOf(in, b)
		waiting, _ := requests.Store{StateDir: in.State, Project: b.Project}.Waiting() // nsbox allow reports a store that cannot be read
		for _, r := range waiting {
			list[i].Waiting = append(list[i].Waiting, r.Text)
		}
	}
	return slices.DeleteFunc(list, func(s BoxStatus) bool { return s.State == "" }), err
}

// forkOf returns the name of the fork that a box works in, or "".
func forkOf(in *plan.Inputs, b boxes.Box) string {
	for _, dir := range b.Writable {
		if f := fork.Around(in.Real(in.State), dir); f != nil {
			return f.Name
		}
	}
	return ""
}

// statusOf asks a box for its status. The State is empty if the box has just ended.
func statusOf(ctx context.Context, b boxes.Box) BoxStatus {
	s := BoxStatus{ID: b.ID, Project: b.Project, Profile: b.Profile, PID: b.PID, Started: b.Started, Ports: []PublishedPort{}, Waiting: []string{}}
	status, err := askStatus(ctx, b)
	switch {
	case errors.Is(err, control.ErrEnded):
	case errors.Is(err, control.ErrSuspended):
		s.State = "suspended"
	case err != nil:
		s.State = "unreachable"
	case status.Starting:
		s.State = "starting"
	default:
		s.State = "running"
	}
	s.Memory, s.MemoryLimit, s.CPUSeconds, s.CPULimit = status.Memory, status.MemoryLimit, status.CPU.Seconds(), status.CPULimit
	for _, port := range status.Ports {
		s.Ports = append(s.Ports, PublishedPort(port))
	}
	return s
}

func askStatus(ctx context.Context, b boxes.Box) (status control.Status, err error) {
	if b.Quiet {
		return status, control.CheckAwake(b)
	}
	ctx, cancel := context.WithTimeout(ctx, askWithin)
	defer cancel()
	client, err := control.Connect(ctx, b)
	if err != nil {
		return status, err
	}
	defer client.Close()
	return control.Describe.Call(ctx, client, control.None{})
}
