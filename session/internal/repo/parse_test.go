package repo

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

var configSeeds = []string{
	"", "\ufeff[core]\r\n\tbare = false\r\n", "[a \"B.\\\"c\"] k = \" v \" ; c\n", "[a.B]k\n[user]name=a\\\n b\\t#\n",
	"[core]pager=less\n[user]name=x\\", "k=v", "[remote \"o\"]url=ext::x\nfetch=a\n[core]fsmonitor=false",
}

func TestURLs(t *testing.T) {
	for want, urls := range map[bool][]string{
		true:  {"https://u:p@example.com:8443/a%20b.git", "git@example.com:a/b.git", "ssh://[::1]/a", "https://me%40x.org@example.com/a", "ssh://me%40x.org@example.com/a"},
		false: {"", "../a b.git", "/srv/a:b", "file:///srv/a", ".", "origin", "ssh://u%40-oX/a", "ssh://%2doX@h/a", "https://a%0ab/c", "ext::sh -c x", "ext::a/b", "fd::3", "x::https://a/b", "s3://a/b", "-oProxyCommand=x:a", "ssh://-oX/a", "ssh://u@-oX/a", "ssh://`x`/a", "--upload-pack=x", "~/a", "/proc/self/cwd/a", "../../dev/fd/3", "a/../b", "file:///a%2eb", "file://h/a", "https://a/\nb"},
	} {
		for _, url := range urls {
			if harmlessURL(url) != want {
				t.Errorf("%q: harmless is not %v", url, want)
			}
		}
	}
}

// FuzzRewrite checks that a rewritten config has exactly the settings that were asked for.
func FuzzRewrite(f *testing.F) {
	for _, before := range configSeeds {
		for _, after := range configSeeds {
			f.Add(before, after)
		}
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		old, errOld := gitconfig.ParseKeys(before)
		wanted, errWanted := gitconfig.ParseKeys(after)
		if errOld != nil || errWanted != nil {
			return
		}
		text := gitconfig.Rewrite(before, old.ChangesTo(wanted))
		if got, err := gitconfig.ParseKeys(text); err != nil || len(got.ChangesTo(wanted)) > 0 || before == after && text != before {
			t.Fatalf("got %q, %v", text, err)
		}
		withoutCredentials(before)
	})
}

func sampleIndex(t testing.TB, options string) []byte {
	w := newWorld(t, `repo .; seq 8 | xargs touch; git add .; git update-index --add --cacheinfo 160000,$(git rev-parse @),a/link; git `+options)
	data, err := os.ReadFile(w.project + "/.git/index")
	check(t, err)
	return data
}

func TestForgedIndexTables(t *testing.T) {
	t.Parallel()
	data := sampleIndex(t, "-c index.threads=3 update-index --index-version 4")
	if idx, err := (indexParser{hashSize: 20}).parse(data); err != nil || !slices.Equal(idx.nested, []string{"a/link"}) {
		t.Fatalf("%+v, %v", idx, err)
	}
	for name, offset := range map[string]int{"IEOT": 20, "EOIE": 8} {
		forged := slices.Clone(data)
		field := forged[bytes.Index(forged, []byte(name))+offset:]
		binary.BigEndian.PutUint32(field, u32(field)+8)
		if _, err := (indexParser{hashSize: 20}).parse(forged); err == nil {
			t.Errorf("accepted a forged %s", name)
		}
	}
	if _, err := Gitlinks(bytes.Replace(data, []byte("a/link"), []byte("../ink"), 1), "", 20); err == nil {
		t.Error("accepted a gitlink outside the worktree")
	}
}

func FuzzIndex(f *testing.F) {
	for _, options := range []string{"status", "-c index.threads=3 update-index --index-version 4", "update-index --split-index"} {
		f.Add(sampleIndex(f, options))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, hashSize := range []int{20, 32} {
			idx, _ := indexParser{hashSize: hashSize, extra: []uint32{1}}.parse(data)
			for _, name := range idx.nested {
				if !hostpath.Within("/top", filepath.Join("/top", name)) {
					t.Fatalf("%q leaves the worktree", name)
				}
			}
			if positions, err := idx.replaced(); err == nil && (len(positions) != len(idx.nameless) || !slices.IsSorted(positions)) {
				t.Fatalf("positions %v for %v", positions, idx.nameless)
			}
		}
	})
}

func FuzzPointer(f *testing.F) {
	for _, seed := range []string{"gitdir: ../a\r\n", "gitdir: /a\x00b", "gitdir: \n", "gitdir: a/../../b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if path := parseGitFile(text); path != "" && (strings.ContainsAny(path, "\x00\n") || strings.TrimRight(text, "\r\n") != "gitdir: "+path) {
			t.Fatalf("got %q", path)
		}
	})
}
