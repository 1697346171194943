package guest

import (
	"bytes"
	"testing"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/frame"
)

func TestARefusalCarriesItsFix(t *testing.T) {
	var box bytes.Buffer
	if err := Refuse(&box, hint.Errorf("no").Hint("add --ssh")); err != nil {
		t.Fatal(err)
	}
	if reply, err := frame.Read(&box, maxReply); hint.Text(refusalIn(reply)) != "no\nhint: add --ssh" {
		t.Errorf("got %q, %v", reply, err)
	}
}
