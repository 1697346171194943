package guest

import (
	"bytes"
	"errors"
	"io"
	"strings"
)

// ClipboardDir holds this program under the names xclip and wl-paste. It comes
// first on PATH, since the real ones have no display.
const ClipboardDir = Dir + "/clipboard"

var errOnlyImages = errors.New("in this box the clipboard can only be read, and only for an image")

// pasteRequest returns the type that the arguments of xclip or wl-paste ask for,
// or "" for the list of types.
func pasteRequest(program string, args []string) (kind string, err error) {
	reads, lists := program == "wl-paste", false
	clipboard := reads // xclip's default is the primary selection
	for i := 0; i < len(args); i++ {
		flag, value, attached := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		takesValue := flag == "t" || flag == "type" || flag == "target" || strings.HasPrefix(flag, "se")
		if takesValue && !attached && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch {
		case strings.HasPrefix(flag, "se"):
			clipboard = strings.HasPrefix(value, "c")
		case takesValue:
			kind, lists = value, lists || value == "TARGETS"
		case flag == "o" || flag == "out":
			reads = true
		case flag == "l" || flag == "list-types":
			lists = true
		case flag != "n" && flag != "no-newline":
			return "", errOnlyImages
		}
	}
	switch {
	case !reads || !clipboard:
		return "", errOnlyImages
	case lists:
		return "", nil
	case kind == "image":
		return "image/png", nil
	case !strings.HasPrefix(kind, "image/"):
		return "", errOnlyImages
	}
	return kind, nil
}

func paste(program string, args []string, stdout io.Writer) error {
	kind, err := pasteRequest(program, args)
	if err != nil {
		return err
	}
	var reply bytes.Buffer
	if err := callService("clipboard", []byte(kind), strings.NewReader(""), &reply); err != nil {
		return err
	}
	if reply.Len() == 0 {
		return errors.New("the clipboard has no such image, and this box gets no text from it")
	}
	_, err = reply.WriteTo(stdout)
	return err
}
