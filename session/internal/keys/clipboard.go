package keys

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/frame"
	"github.com/nsbox/nsbox/session/internal/guest"
)

// maxImage bounds what is read from the clipboard.
const maxImage = 64 << 20

// imageStart has the first bytes of each type that a box may paste.
// SVG is left out because it is text.
var imageStart = map[string]string{
	"image/png": "\x89PNG\r\n\x1a\n", "image/jpeg": "\xff\xd8\xff", "image/gif": "GIF8", "image/webp": "RIFF", "image/bmp": "BM",
}

// isImage checks the data itself, since the program that owns the clipboard may answer with text
// whatever type is asked for. Text can start like an image, but has no NUL in its first bytes.
func isImage(kind string, data []byte) bool {
	start := imageStart[kind]
	return start != "" && bytes.HasPrefix(data, []byte(start)) && bytes.IndexByte(data[:min(len(data), 32)], 0) >= 0
}

// Clipboard reads images, and nothing else, from the user's clipboard.
type Clipboard struct {
	outside    Outside
	program    string
	list, read []string // its arguments; the type follows read
	oneAtATime sync.Mutex
}

// FindClipboard finds the program that reads the clipboard of the user's display.
func FindClipboard(o Outside) (*Clipboard, error) {
	err := error(hint.Errorf("neither WAYLAND_DISPLAY nor DISPLAY is set").Hint("start nsbox from a terminal on your desktop"))
	for _, way := range []struct{ variable, program, debian, list, read string }{
		{"WAYLAND_DISPLAY", "wl-paste", "wl-clipboard", "--list-types", "--no-newline --type"},
		{"DISPLAY", "xclip", "xclip", "-selection clipboard -o -t TARGETS", "-selection clipboard -o -t"},
	} {
		if o.getenv(way.variable) == "" {
			continue
		}
		program, missing := o.Find(way.program)
		if missing == nil {
			return &Clipboard{outside: o, program: program, list: strings.Fields(way.list), read: strings.Fields(way.read)}, nil
		}
		err = hint.Errorf("%w", missing).Hint("install the package %s", way.debian)
	}
	return nil, err
}

// String names the program.
func (c *Clipboard) String() string { return "images, by " + c.program }

// Paste answers a call that names a type of image, or none for the list of types.
// The reply is empty if the clipboard has no such thing, as at each paste of text.
func (c *Clipboard) Paste(ctx context.Context, box *net.UnixConn, log func(string)) error {
	kind, err := frame.Read(box, 256)
	if err != nil {
		return err
	}
	c.oneAtATime.Lock()
	defer c.oneAtATime.Unlock()
	reply, err := c.answer(ctx, string(kind))
	if err != nil {
		return err
	}
	if len(kind) > 0 && len(reply) > 0 {
		log(fmt.Sprintf("clipboard: an %s of %d bytes", kind, len(reply)))
	}
	if guest.Accept(box) == nil {
		_, _ = box.Write(reply) // the box need not take it all
	}
	return nil
}

func (c *Clipboard) answer(ctx context.Context, kind string) ([]byte, error) {
	if kind != "" && imageStart[kind] == "" {
		return nil, nil
	}
	listed, err := c.run(ctx, c.list)
	if err != nil {
		return nil, err
	}
	kinds := slices.DeleteFunc(strings.Fields(string(listed)), func(kind string) bool { return imageStart[kind] == "" })
	switch {
	case kind == "" && len(kinds) > 0:
		return []byte(strings.Join(kinds, "\n") + "\n"), nil
	case !slices.Contains(kinds, kind):
		return nil, nil
	}
	image, err := c.run(ctx, append(slices.Clip(c.read), kind))
	if !isImage(kind, image) {
		return nil, err
	}
	return image, err
}

// run returns nothing for an empty clipboard, which both programs treat as a failure.
func (c *Clipboard) run(ctx context.Context, args []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var complaint strings.Builder
	cmd := c.outside.command(ctx, c.program, args...)
	cmd.Stderr = &complaint
	out, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return nil, err
	}
	data, readErr := io.ReadAll(io.LimitReader(out, maxImage+1))
	if len(data) > maxImage {
		cancel()
	}
	err = errors.Join(readErr, cmd.Wait())
	said := strings.ToLower(complaint.String())
	switch {
	case len(data) > maxImage:
		return nil, fmt.Errorf("the image on the clipboard has over %d MiB", maxImage>>20)
	case err == nil:
		return data, nil
	case ctx.Err() != nil || strings.Contains(said, "display") || strings.Contains(said, "connect"):
		return nil, hint.Errorf("%s gets no answer from your display", c.program).Hint("check that it works in this terminal, outside the box")
	}
	return nil, nil
}
