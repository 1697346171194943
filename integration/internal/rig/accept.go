//go:build linux

package rig

import "encoding/json"

// AcceptWaiting says yes to every request that waits in the project.
func (w *World) AcceptWaiting() {
	w.T.Helper()
	var list []struct{ ID, State string }
	Check(w.T, json.Unmarshal([]byte(w.Nsbox("allow", "--list", "--json").OK().Stdout), &list))
	for _, r := range list {
		if r.State == "waiting" {
			w.Nsbox("allow", "--yes", r.ID).OK()
		}
	}
}
