package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/control"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Running names a running box, of this process or another.
type Running struct {
	Request Request
	// ID is the box's ID. Empty means the only box of the request's project.
	ID string
}

// errNoBox means that no running box fits the request.
var errNoBox = errors.New("no box is running")

// Stop asks every process of the box to end, kills those that do not, and returns
// when its session has cleaned up.
func (b Running) Stop(ctx context.Context) error {
	client, err := b.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err = control.Stop.Call(ctx, client, control.None{}); errors.Is(err, control.ErrEnded) {
		return nil
	}
	return err
}

func (b Running) connect(ctx context.Context) (*control.Client, error) {
	box, err := b.find()
	if err != nil {
		return nil, err
	}
	return control.Connect(ctx, box)
}

func (b Running) find() (boxes.Box, error) {
	in, all, err := listBoxes(b.Request)
	if err := cmp.Or(refuseInsideBox(in, all), err); err != nil {
		return boxes.Box{}, err
	}
	return b.choose(in, all)
}

// refuseInsideBox fails if the caller is itself in a box, unless it has started boxes of its own there.
func refuseInsideBox(in *plan.Inputs, all []boxes.Box) error {
	if inside := in.Host.Getenv("NSBOX_BOX"); inside != "" && len(all) == 0 {
		return hint.Errorf("this is box %s, and a box is controlled only from outside", inside).Hint("run that command in another terminal of the host")
	}
	return nil
}

// listBoxes returns the user's running boxes. It needs only the state folder, so a broken config does not keep the user
// from stopping a box.
func listBoxes(request Request) (*plan.Inputs, []boxes.Box, error) {
	in, err := plan.ReadUser(request.host(), request.wish())
	if err != nil && (in.State == "" || request.Profile != "") {
		return in, nil, err
	}
	followLastStart(in)
	if err := finishKilledSessions(request); err != nil {
		return in, nil, err
	}
	all, err := boxes.List(in.State)
	return in, all, err
}

// candidates returns the boxes that the request could mean.
func (b Running) candidates(in *plan.Inputs, all []boxes.Box) ([]boxes.Box, error) {
	if b.ID != "" {
		if at := slices.IndexFunc(all, func(box boxes.Box) bool { return box.ID == b.ID }); at >= 0 {
			return all[at : at+1], nil
		}
		return nil, hint.Errorf("no running box has the ID %q", b.ID).Hint("nsbox ps lists them")
	}
	dir, err := namedFolder(in)
	if err != nil {
		return nil, err
	}
	name, err := in.Request.ForkName()
	return slices.DeleteFunc(boxes.Around(all, dir), func(box boxes.Box) bool {
		return name != "" && forkOf(in, box) != name || b.Request.Profile != "" && box.Profile != in.Profile.Name
	}), err
}

// namedFolder returns the real path of the project that was named, or else of the current folder.
func namedFolder(in *plan.Inputs) (string, error) {
	named, _ := in.NamedProject()
	dir, err := in.Absolute(cmp.Or(named, "."), in.Cwd)
	return in.Real(dir), err
}

// choose returns the one box that the request means. It never guesses, since a grant or a command must not reach the
// wrong agent.
func (b Running) choose(in *plan.Inputs, all []boxes.Box) (none boxes.Box, err error) {
	if args := b.Request.Args; b.ID == "" && len(args) > 0 && slices.ContainsFunc(all, func(box boxes.Box) bool { return box.ID == args[0] }) {
		return none, hint.Errorf("%s is the ID of a box", args[0]).Hint("put --box before it")
	}
	nearest, err := b.candidates(in, all)
	if err != nil {
		return none, err
	}
	// The call of candidates has returned any error of these two.
	dir, _ := namedFolder(in)
	name, _ := in.Request.ForkName()
	switch {
	case len(nearest) == 0 && b.Request.Profile != "":
		return none, hint.Errorf("%w with the profile %s in %q", errNoBox, in.Profile.Name, dir).Hint("nsbox ps lists the boxes")
	case len(nearest) == 0 && name != "":
		return none, hint.Errorf("%w in the fork %q", errNoBox, name).Hint("nsbox ps lists the boxes")
	case len(nearest) == 1:
		return nearest[0], nil
	case len(nearest) > 1:
		var choices strings.Builder
		for _, box := range nearest {
			fmt.Fprintf(&choices, "\n  --box %s  (%s, since %s)", box.ID, box.Profile, box.Started.Format("Jan 2 15:04:05"))
			if name := forkOf(in, box); name != "" {
				choices.WriteString(" in the fork " + name)
			}
		}
		return none, hint.Errorf("%d boxes are running in %q", len(nearest), nearest[0].Project).Hint("name one:%s", choices.String())
	case len(all) > 0:
		return none, hint.Errorf("%w in %q", errNoBox, dir).Hint("add --box ID, or change to its project; nsbox ps lists %s elsewhere", words.Plural(len(all), "other"))
	}
	return none, hint.Errorf("%w in %q", errNoBox, dir).Hint("start one, with nsbox AGENT or nsbox run")
}
