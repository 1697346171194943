package held

import (
	"context"
	"path/filepath"
)

// A project can lie in another, and each has a record of its own. A session that begins in one takes what
// a box has written from the other for the user's, and at its end would undo the holding of that.

// correctOthers gives the other records that have a box's version of some paths the version that is put back.
// It comes before the move, so that a session which ends meanwhile holds too much rather than too little.
func (r *Review) correctOthers(made, left entries) {
	within := map[string][]string{} // the paths, by each folder above them
	for path := range made {
		for folder := filepath.Join(r.Path, path); folder != "/"; {
			folder = filepath.Dir(folder)
			within[folder] = append(within[folder], path)
		}
	}
	delete(within, r.Path)
	for folder, paths := range within {
		other := &Project{State: r.State, Path: folder}
		if running, killed := other.sessions(); running+len(killed) > 0 {
			r.correct(other, paths, made, left)
		}
	}
}

func (r *Review) correct(other *Project, paths []string, made, left entries) {
	ctx, cancel := context.WithTimeout(context.Background(), maxDelay) // its session may be waiting for this one
	defer cancel()
	o, err := other.open(ctx)
	if err != nil {
		return
	}
	defer o.close()
	for _, path := range paths {
		there, _ := filepath.Rel(other.Path, filepath.Join(r.Path, path)) // both are absolute
		if !o.record.entries.cover(there) || !o.record.entries[there].same(made[path]) {
			continue
		}
		if delete(o.record.entries, there); left[path].exists() {
			o.record.entries[there] = left[path]
		}
		if data, ok := r.copyOf(left[path]); ok {
			(&copies{Project: other}).add(left[path].data, data) // a later Hold says that the copy is missing
		}
	}
	_ = o.save() // after a failure, that session names the file
}
