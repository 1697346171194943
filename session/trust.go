package session

import (
	"context"
	"slices"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/state"
)

// TrustReview is what [Trust] asks the user to accept.
type TrustReview struct {
	Files  []ReviewedFile // the outermost comes first
	Lifted []string       // restrictions that are no longer in the files, and that would end
}

// ReviewedFile is a project's config.
type ReviewedFile struct {
	Path, Content string
	WasTrusted    bool     // this version of the file, or another one, has been trusted
	Widenings     []string // what the file allows beyond the most similar trusted version
}

// Trust reads the project's configs. If approve returns nil, it records them as
// trusted versions, and lifts the restrictions that they no longer have.
func Trust(request Request, approve func(TrustReview) error) error {
	if err := finishKilledSessions(request); err != nil {
		return err
	}
	in, err := plan.ReadUser(request.host(), request.wish())
	if err != nil {
		return err
	}
	if err := in.FindProject(); err != nil {
		return err
	}
	configs, err := in.WeighConfigs(in.Project.Path)
	if err != nil {
		return err
	}
	files := slices.DeleteFunc(configs.Own.Chain(), func(file *config.File) bool { return file.Data == nil })
	review := reviewOf(configs, files)
	if len(files)+len(review.Lifted) == 0 {
		return hint.Errorf("there is no %q to trust", configs.Own.Path).Hint("cd into the project, or name it with --project DIR")
	}
	if err := approve(review); err != nil {
		return err
	}
	if err := state.Make(in.State); err != nil {
		return err
	}
	for _, file := range files {
		if err := config.Trust(in.State, file); err != nil {
			return err
		}
	}
	return configs.Remember(context.Background(), true)
}

func reviewOf(configs *config.Project, files []*config.File) (review TrustReview) {
	widenings := map[*config.File][]string{}
	for _, preset := range configs.Presets() {
		for _, w := range configs.Sections[preset].Untrusted {
			// An option above the first table is judged again beside each preset.
			if !slices.Contains(widenings[w.File], w.String()) {
				widenings[w.File] = append(widenings[w.File], w.String())
			}
		}
		for _, r := range configs.Sections[preset].Kept {
			review.Lifted = append(review.Lifted, r.String()+", from "+r.Path())
		}
	}
	for _, file := range files {
		review.Files = append(review.Files, ReviewedFile{file.Path, string(file.Data), configs.WasTrusted(file), widenings[file]})
	}
	return review
}

// rememberRestrictions stores the restrictions in the project's config before the box can remove them from the file.
func rememberRestrictions(p *plan.Plan) step {
	return func(ctx context.Context) (cleanUp, error) { return nil, p.Configs.Remember(ctx, false) }
}
