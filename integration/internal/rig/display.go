//go:build linux

package rig

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"syscall"
)

// Daemon runs a program of the user's until the test ends.
func (w *World) Daemon(name string, args ...string) {
	cmd := w.Command(name, args...)
	Check(w.T, cmd.Start())
	w.T.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
}

// StartDisplay gives the user an X server, whose only socket is in the test's network.
func (w *World) StartDisplay() {
	Need(w.T, "Xvfb", "xclip")
	display := fmt.Sprint(":", 10000+w.UID%40000)
	// With -displayfd the server leaves no lock file in the real /tmp.
	w.Daemon("Xvfb", display, "-nolisten", "unix", "-nolisten", "tcp", "-displayfd", "1", "-noreset", "-screen", "0", "8x8x8")
	w.Setenv("DISPLAY", display)
	Eventually(w.T, "Xvfb", func() bool { return w.Sh("xclip </dev/null &>/dev/null").Status == 0 })
}

// Copy puts data of a type, such as image/png or UTF8_STRING, on the user's clipboard.
func (w *World) Copy(kind, data string) {
	w.Daemon("xclip", "-quiet", "-selection", "clipboard", "-t", kind, w.Write(w.Root+"/copied", data))
	Eventually(w.T, "xclip", func() bool { return w.Sh("xclip -selection clipboard -o -t "+kind).Stdout == data })
}

// PNG returns a small image.
func (w *World) PNG() string {
	var file bytes.Buffer
	Check(w.T, png.Encode(&file, image.NewGray(image.Rect(0, 0, 32, 32))))
	return file.String()
}
