package command

import (
	"context"

	"github.com/nsbox/nsbox/session/internal/explain"
)

// Repair is a change to a sysctl or to AppArmor that lets boxes start on this host. Its method Apply makes it.
type Repair = explain.Repair

// FindRepair starts a box. It returns nil if that works, or if no setting of this host is the cause.
func FindRepair(ctx context.Context) (*Repair, error) { return explain.FindRepair(ctx) }
