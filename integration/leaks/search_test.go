//go:build linux

// Package leaks checks that a default box finds none of the secrets of a lived-in home.
package leaks

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// mark is the part of each dummy secret by which the search knows it.
var mark = regexp.MustCompile(`zqleak[a-z]{3}|5ec2e7ed-[0-9]{4}`)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "search" {
		search(os.Args[2], os.Args[3:])
		return
	}
	rig.Main(m)
}

// search prints each mark that it can reach, and where: in the files and sockets beneath
// root, in the variables and arguments of every process, and from the test's own servers.
func search(root string, servers []string) {
	show := func(place string, data []byte) {
		if !bytes.Contains(data, []byte("zqleak")) && !bytes.Contains(data, []byte("5ec2e7ed")) {
			return // this is far quicker than the pattern
		}
		for _, found := range mark.FindAll(data, -1) {
			fmt.Printf("%s %s\n", found, place)
		}
	}
	ask := func(network, address string) {
		if conn, err := net.DialTimeout(network, address, time.Second); err == nil {
			_ = conn.SetDeadline(time.Now().Add(2 * time.Second))
			data, _ := io.ReadAll(conn) // a refusal finds nothing
			show(address, data)
			conn.Close()
		}
	}
	read := func(path string) {
		data, _ := os.ReadFile(path) // so does a file that cannot be read
		show(path, data)
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		info, statErr := os.Stat(path)
		switch {
		case err != nil || statErr != nil:
		case entry.IsDir() && slices.Contains([]string{"/usr", "/sys", "/proc", "/dev", "/var/lib", "/.nsbox/bin"}, path):
			return fs.SkipDir // the test puts nothing there, and nsbox's own socket is not the test's
		case info.Mode()&fs.ModeSocket != 0 && strings.HasPrefix(path, rig.Base):
			ask("unix", path)
		case info.Mode().IsRegular() && info.Size() < 1<<20:
			read(path)
		}
		return nil
	})
	for _, name := range []string{"environ", "cmdline"} {
		paths, _ := filepath.Glob("/proc/[0-9]*/" + name)
		for _, path := range paths {
			read(path)
		}
	}
	for _, server := range servers {
		network, address, _ := strings.Cut(server, " ")
		ask(network, address)
	}
}
