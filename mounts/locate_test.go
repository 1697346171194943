package mounts

import "testing"

func TestLocate(t *testing.T) {
	list := []Mount{
		0: ReadOnly("/host/usr", "/usr"),
		1: Symlink("usr/bin", "/bin"),
		2: Bind("/host/covered", "/work/tmp/covered"),
		3: Bind("/host/app", "/work/"),
		4: {Kind: KindPinned, Target: "/work/conf"},
		5: {Kind: KindHidden, Target: "/work/conf/key"},
		6: {Kind: KindDir, Target: "/work/made"},
		7: Symlink("/bin/sh", "/etc/sh"),
		8: Symlink("loop", "/loop"),
		9: Tmpfs("/tmp"),
	}
	for target, want := range map[string]struct {
		index int
		host  string
	}{
		"/usr":              {0, "/host/usr"},
		"/usrx":             {-1, ""},
		"/":                 {-1, ""},
		"/bin/ls":           {0, "/host/usr/bin/ls"},
		"/etc/sh":           {0, "/host/usr/bin/sh"},
		"/work/tmp/covered": {3, "/host/app/tmp/covered"},
		"/work//conf/./x":   {3, "/host/app/conf/x"},
		"/work/conf/key/x":  {5, ""},
		"/work/made/x":      {3, "/host/app/made/x"},
		"/work/../tmp/x":    {9, ""},
		"/loop/x":           {8, ""},
	} {
		if index, host := Locate(list, target); index != want.index || host != want.host {
			t.Errorf("%s: got %d and %q, want %+v", target, index, host, want)
		}
	}
	if index, host := Locate([]Mount{ReadOnly("/host", "/")}, "/a"); index != 0 || host != "/host/a" {
		t.Errorf("beneath a bind of the root: got %d and %q", index, host)
	}
}
