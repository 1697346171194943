package command

import (
	"context"

	"github.com/nsbox/nsbox/session/internal/explain"
)

// RepairHost lifts the sysctl or AppArmor rule that keeps a box from starting,
// if approve returns nil. That gets the cause, what else the change allows, and
// the shell commands that make it. An AppArmor profile applies only from this
// program's next start.
func RepairHost(ctx context.Context, approve func(cause, effect, script string) error) (changed bool, err error) {
	repair, err := explain.FindRepair(ctx)
	if repair == nil {
		return false, err
	}
	if err := approve(repair.Cause, repair.Effect, repair.Script); err != nil {
		return false, err
	}
	err = repair.Apply(ctx)
	return err == nil, err
}
