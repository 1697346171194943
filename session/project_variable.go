package session

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Only some profiles obey $PROJECT_DIR, and commands such as undo and allow name no profile.
// So they obey it if the last start with the same value did, which a file in the state folder records.

// obeyedMark returns the path of that file, or "" if the variable is not set.
func obeyedMark(in *plan.Inputs) string {
	dir := in.ProjectByVariable()
	if dir == "" {
		return ""
	}
	return filepath.Join(in.State, "project-dir", state.ProjectName(dir))
}

// recordProjectVariable notes whether this start obeys the variable.
func recordProjectVariable(p *plan.Plan) step {
	return func(context.Context) (cleanUp, error) {
		mark := obeyedMark(p.Inputs)
		if mark == "" || p.Request.Project != "" || p.Call.NoProject {
			return nil, nil
		}
		if p.Profile.Vars.Project == plan.ProjectVariable {
			return nil, state.WriteFile(mark, nil)
		}
		if err := os.Remove(mark); !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		return nil, nil
	}
}

// followLastStart names the variable's folder as the project, if the last start did.
func followLastStart(in *plan.Inputs) {
	if mark := obeyedMark(in); mark != "" && in.Request.Project == "" && in.Request.Profile == "" {
		if _, err := os.Lstat(mark); err == nil {
			in.Request.Project = in.ProjectByVariable()
		}
	}
}
