//go:build linux && packaging

// Package packaging builds nsbox from a clone, and installs it on the throwaway host.
package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const version = "1.2.3"

// sh runs a script in dir with the test's own identity and Go toolchain.
func sh(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "MAKEFLAGS=", "GIT_CONFIG_GLOBAL=/dev/null")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// clone copies the checkout, uncommitted edits included, and tags it as a release.
func clone(t *testing.T) string {
	t.Helper()
	rig.Need(t, "git", "make")
	dir := t.TempDir()
	sh(t, "../..", `
		git -c safe.directory="$PWD" ls-files -z --cached --others --exclude-standard |
			tar --create --null --ignore-failed-read --files-from - | tar --extract --touch --no-same-owner --directory "$1"
		cd "$1"
		git init -q
		git add .
		GIT_COMMITTER_DATE=2026-01-02T03:04:05Z git -c user.name=test -c user.email=test@localhost commit -qm test
		git tag "v$2"`, dir, version)
	return dir
}

// makeDist runs `make dist` in a new clone after the shell commands setUp, and moves dist/ to the given path.
func makeDist(t *testing.T, setUp, to string) {
	t.Helper()
	nfpm, err := filepath.Abs("../../.cache/bin/nfpm") // there is no network to fetch it again
	rig.Check(t, err)
	sh(t, clone(t), setUp+`
		install -D "$1" .cache/bin/nfpm
		make --old-file .cache/bin/nfpm dist
		mv dist "$2"`, nfpm, to)
}

// release returns the folder of a `make dist` that all tests share.
func release(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(rig.Base, "dist")
	if _, err := os.Stat(dir); err != nil {
		makeDist(t, "", dir)
	}
	return dir
}

func archive(t *testing.T, arch string) string {
	return filepath.Join(release(t), "nsbox-"+version+"-linux-"+arch+".tar.gz")
}

func debPackage(t *testing.T) string {
	return filepath.Join(release(t), "nsbox_"+version+"_"+runtime.GOARCH+".deb")
}

func rpmPackage(t *testing.T) string {
	arch := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	return filepath.Join(release(t), "nsbox-"+version+"-1."+arch+".rpm")
}
