package hostpath

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// tree makes files, and links written as "name -> content", in a new folder
// that @ stands for.
func tree(t *testing.T, entries ...string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	for _, e := range entries {
		name, content, link := strings.Cut(e, " -> ")
		path := filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755))
		if link {
			err = errors.Join(err, os.Symlink(strings.ReplaceAll(content, "@", root), path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte("12345"), 0o644))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestResolve(t *testing.T) {
	root := tree(t, "home -> var/home", "var/home/p/file", "var/home/key", "loop -> loop", "other -> home/p",
		"var/home/p/in -> file", "var/home/p/abs -> @/other/file", "var/home/p/self -> .",
		"var/home/p/out -> ../key", "var/home/p/gone -> ../gone", "via -> home/p/out")
	r := NewResolver(root + "/home/p")
	for _, c := range []struct {
		path, real string
		links      []string
		err        error
	}{
		{"/home/key", "/var/home/key", []string{"/home"}, nil},
		{"/other/../key", "/var/home/key", []string{"/other", "/home"}, nil},
		{"/home/p/in", "/var/home/p/file", []string{"/home"}, nil},
		{"/var/home/p/abs", "/var/home/p/file", nil, nil},
		{"/home/new/er", "/var/home/new/er", []string{"/home"}, fs.ErrNotExist},
		{"/loop", "", nil, unix.ELOOP},
		{"/home/key/x", "", nil, unix.ENOTDIR},
	} {
		p, err := r.Resolve(root + c.path)
		var links []string
		for _, l := range p.Links {
			links = append(links, strings.TrimPrefix(l.Target, root))
		}
		if !errors.Is(err, c.err) || strings.TrimPrefix(p.Real, root) != c.real || !slices.Equal(links, c.links) {
			t.Errorf("%s: %q, links %q, %v", c.path, p.Real, links, err)
		}
	}
	for _, path := range []string{"/home/p/out", "/home/p/gone", "/via", "/home/p/self/../key"} {
		var escape *EscapeError
		if p, err := r.Resolve(root + path); !errors.As(err, &escape) || p.Real != "" {
			t.Errorf("%s: %q, %v; want a refusal", path, p.Real, err)
		}
		if p, err := NewResolver().Resolve(root + path); p.Real == "" {
			t.Errorf("%s with nothing writable: %v", path, err)
		}
	}
}

func TestWithin(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"/a", "/a"}: true, {"/a", "/a/b"}: true, {"/", "/a"}: true,
		{"/a", "/ab"}: false, {"/a/b", "/a"}: false, {"", "/a"}: false,
	} {
		if Within(pair[0], pair[1]) != want {
			t.Errorf("Within(%q) is not %v", pair, want)
		}
	}
}

func TestStrictResolver(t *testing.T) {
	root := tree(t, "p/file", "p/in -> file", "own -> p/file", "via -> p/in")
	strict := NewStrictResolver(root + "/p")
	if p, err := strict.Resolve(root + "/own"); err != nil || p.Real != root+"/p/file" {
		t.Errorf("a link outside the writable folder: %q, %v", p.Real, err)
	}
	for _, path := range []string{"/p/in", "/via"} {
		if p, err := strict.Resolve(root + path); p.Real != "" || err == nil || !strings.Contains(err.Error(), "where a box can write") {
			t.Errorf("%s: %q, %v; want a refusal", path, p.Real, err)
		}
		if _, err := NewResolver(root + "/p").Resolve(root + path); err != nil {
			t.Errorf("%s with the usual resolver: %v", path, err)
		}
	}
}
