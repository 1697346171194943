//go:build linux

package bwrap

// uses are cases that succeed, for root and for others.
const uses = `
--help
--version
--version --unknown
PROBE
PROBE --a -- '' b
--ro-bind /testhost/bin/probe /probe -- /probe
--not-a-security-boundary --level-prefix PROBE

--bind dir /a/b --ro-bind file /c/d --dev-bind /dev/null /e/f --bind /dev/zero /g PROBE
--bind-try dir /a --ro-bind-try link /b --dev-bind-try /dev/null /c PROBE
--bind-try missing /a --ro-bind-try missing/x /b --dev-bind-try dir/dangling /c PROBE
--bind dir relative --bind top /x/../y/./z/ --bind file /slash/ --dir /p/q --bind top /p/q/.. PROBE
--bind dir /d --bind file /d/down/new --bind top /d/down/../made PROBE
--dir /a --bind dir /d --bind file /d/out/inside --symlink ../../.. /up --bind file /up/../escaped PROBE
--bind dir / PROBE
--bind dir / --tmpfs / --dir /a PROBE
--ro-bind / / --dev /dev --proc /proc --tmpfs /tmp /testhost/bin/probe
--dev-bind / / --unshare-all --proc /proc /testhost/bin/probe
--bind-fd <dir /a --ro-bind-fd <file /b/c PROBE
--bind /proc/self/fd/4 /a --sync-fd <file PROBE
--file <file /a/b --bind-data <file /c/d --ro-bind-data <file /e/f --file <empty /g PROBE
--bind dir /d --file <file /d/file --file <file /d/new --bind-data <file /d/covered PROBE
--dir /a/b --dir /a --dir / --dir /a/. --symlink x /c/d --symlink x /c/d PROBE
--perms 0750 --dir /a/b --perms 0705 --tmpfs /c/d --perms 0640 --file <file /e/f --perms 0644 --bind-data <file /g/h PROBE
--perms 0 --dir /a/b --perms 000 --tmpfs /c --perms 0000 --ro-bind-data <file /d --perms 0 --file <file /e PROBE
--perms 7777 --dir /a --perms 7777 --tmpfs /b --perms 6755 --file <empty /c --perms 6755 --bind-data <empty /d PROBE
--perms 6755 --file <file /a --perms 6755 --bind-data <file /b PROBE
--size 8192 --perms 1777 --tmpfs /a --perms 700 --size 0x100000 --tmpfs /b --size 010000 --tmpfs /c PROBE
--ro-bind /testhost/bin/probe /probe --perms 0700 /probe
--ro-bind /testhost/bin/probe /probe --size 1 -- /probe
--dir /a --chmod 1711 /a/ --bind dir /d --chmod 600 /d/down/deep --chmod 711 / PROBE
--tmpfs /a --tmpfs /a/b --remount-ro /a --dev-bind /dev/null /c --remount-ro /c PROBE
--ro-bind /testhost/bin/probe /probe --remount-ro / /probe
--proc /a/proc --dev /b/dev PROBE
--unshare-pid --proc /proc --proc /again --ro-bind file /proc/cpuinfo PROBE
--unshare-ipc --mqueue /a/queues PROBE
--overlay-src dir --overlay-src top --ro-overlay /a/b PROBE
--overlay-src dir --overlay-src a,b:c --tmp-overlay /a/b --file <file /a/b/new PROBE
--overlay-src dir --tmp-overlay / PROBE
--overlay-src dir --overlay upper work /a --dir /a/made PROBE

--unshare-user PROBE
--unshare-user-try --unshare-cgroup-try PROBE
--unshare-ipc --unshare-uts --unshare-cgroup PROBE
--unshare-net PROBE
--unshare-all --share-net PROBE
--share-net --unshare-all PROBE
--unshare-pid --as-pid-1 --sync-fd <file PROBE
--unshare-uts --hostname first --hostname box PROBE
--unshare-user --uid 5 --gid +7 --dir /a PROBE
--unshare-user --uid 1 --uid 0 --gid 1 --gid 0 --dev /dev PROBE
--unshare-user --uid 0 --gid 9 --dev /dev --cap-add ALL PROBE
--unshare-user --disable-userns --assert-userns-disabled PROBE
--cap-drop ALL PROBE
--cap-add all PROBE
--cap-add CAP_KILL --cap-add cap_net_admin --cap-add 21 --cap-drop CAP_KILL PROBE
--cap-drop ALL --cap-add CAP_CHECKPOINT_RESTORE --unshare-pid PROBE
--unshare-user --uid 5 --cap-drop CAP_KILL PROBE
--unshare-user --cap-add ALL --cap-drop CAP_SYS_ADMIN PROBE
--seccomp <no-getpriority PROBE
--seccomp <file --seccomp <no-sysinfo --unshare-pid PROBE
--add-seccomp-fd <no-getpriority --add-seccomp-fd <no-sysinfo PROBE
SYSTEM --seccomp <no-setup --unshare-all --die-with-parent --new-session true

--chdir /missing --level-prefix --chdir /a --chdir a/../a --dir /a PROBE
--argv0 other PROBE
--setenv B 1 --setenv A '' --setenv B a=b --unsetenv TERM --unsetenv MISSING --setenv TERM again PROBE
--setenv A 1 --clearenv PROBE
--clearenv --setenv PWD /x --setenv HOME /a --dir /a PROBE
--new-session --die-with-parent PROBE
--new-session --die-with-parent --unshare-pid PROBE
--file <file /a --lock-file /a --lock-file /a --sync-fd <file --sync-fd <dir PROBE
--block-fd <file --block-fd <empty PROBE
--info-fd > --info-fd > --json-status-fd > --unshare-all PROBE
--json-status-fd > --json-status-fd > PROBE
--sync-fd 99 --block-fd 99 PROBE
--args <<--dir,/a,--setenv,A,,--clearenv --setenv B 1 PROBE
--args <<--dir,/a,dropped,--dir,/b --args <empty --args <file PROBE
--perms 0700 --args <<--dir,/a,--overlay-src,dir,--tmp-overlay,/b PROBE

SYSTEM --clearenv env
SYSTEM --bind bin /own --setenv PATH /missing:/own/true:/own:/bin true
SYSTEM --bind bin /own --setenv PATH /own --argv0 other plain argument
SYSTEM --bind bin /own --chdir /own --setenv PATH /missing: plain
SYSTEM --proc /proc --argv0 other /proc/self/exe --version
SYSTEM --unshare-all --proc /proc bwrap --version
`

// misuses are cases that fail. The test adds each option with too few values.
const misuses = `
--
--unknown PROBE
-x PROBE
- PROBE
--bind=dir /a PROBE
--level-prefix --unknown
--perms 0700 --unknown

--bind missing /a PROBE
--bind dir /d --dir /d/made --ro-bind missing /a PROBE
--dev-bind file/x /a PROBE
--bind-try file/x /a PROBE
--ro-bind dir /d --bind file /d/new PROBE
--ro-bind dir /d --bind top /d/new/x PROBE
--bind dir /d --bind file /d/sub PROBE
--bind dir /d --bind top /d/file PROBE
--bind dir /d --bind top /d/file/x PROBE
--bind dir /d --bind file /d/link PROBE
--bind dir /d --bind top /d/down PROBE
--bind dir /d --bind file /d/dangling PROBE
--bind dir /d --bind file /d/dangling/x PROBE
--symlink loop /loop --dir /loop/x PROBE
--bind-fd 99 /a PROBE
--ro-bind-fd x /a PROBE
--bind-fd <file /a/ PROBE
--file 99 /a PROBE
--file <dir /a PROBE
--file <file / PROBE
--file <file /a --file ^ /b PROBE
--bind dir /d --file <file /d/link PROBE
--bind-data <dir /a PROBE
--ro-bind-data -1 /a PROBE
--dir /a --bind-data <file /a PROBE
--ro-bind dir /d --ro-bind-data <file /d/new PROBE
--bind dir /d --dir /d/down PROBE
--ro-bind dir /d --dir /d/new PROBE
--symlink a /x --symlink b /x PROBE
--symlink a / PROBE
--bind dir /d --tmpfs /d/down PROBE
--ro-bind dir /d --tmpfs /d/new PROBE
--ro-bind dir /d --proc /d/new PROBE
--ro-bind dir /d --unshare-pid --proc /d/new PROBE
--ro-bind dir /d --dev /d/file PROBE
--unshare-user --mqueue /a PROBE
--chmod 0700 /missing/x PROBE
--chmod 8 / PROBE
--ro-bind dir /d --chmod 700 /d PROBE
--bind dir /d --chmod 700 /d/link PROBE
--remount-ro /missing PROBE
--dir /a --remount-ro /a PROBE
--tmpfs /a --symlink a /b --remount-ro /b PROBE
--overlay-src missing --tmp-overlay /a PROBE
--overlay-src file --tmp-overlay /a PROBE
--overlay-src dir --ro-overlay /a PROBE
--overlay-src dir --overlay-src dir --ro-overlay /a PROBE
--overlay-src dir --overlay upper upper /a PROBE
--overlay-src dir --overlay upper missing /a PROBE
--overlay-src dir PROBE
--overlay-src dir true
--overlay-src dir --perms 0700 --tmp-overlay /a PROBE
--perms 0700 --overlay-src dir true
--size 1 --overlay-src dir true
--overlay-src dir --size 1 true
--tmp-overlay /a PROBE
--overlay upper work /a PROBE
--perms 10000 --dir /a PROBE
--perms '' --dir /a PROBE
--perms 0700 --perms 0700 --dir /a PROBE
--size 0 --tmpfs /a PROBE
--size +7 --tmpfs /a PROBE
--size 1k --tmpfs /a PROBE
--size 1_0 --tmpfs /a PROBE
--size 9223372036854775808 --tmpfs /a PROBE
--size 1 --size 1 --tmpfs /a PROBE
--size 1 --perms 0700 --dir /a PROBE

--uid x PROBE
--gid -1 PROBE
--uid 4294967295 PROBE
--hostname box PROBE
--unshare-uts --hostname aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa PROBE
--as-pid-1 PROBE
--as-pid-1 --unshare-pid --lock-file /a PROBE
--unshare-all --disable-userns PROBE
--assert-userns-disabled PROBE
--cap-add kill PROBE
--cap-drop CAP_NOTHING PROBE
--seccomp 99 PROBE
--seccomp <file PROBE
--seccomp <empty PROBE
--seccomp <no-execve --json-status-fd > PROBE
--add-seccomp-fd <bad-filter PROBE
--add-seccomp-fd <dir PROBE
--seccomp <no-sysinfo --add-seccomp-fd <no-sysinfo PROBE
--add-seccomp-fd <no-sysinfo --seccomp <no-sysinfo PROBE

--chdir /missing --json-status-fd > PROBE
--argv0 a --argv0 b PROBE
--setenv a=b c PROBE
--setenv '' c PROBE
--unsetenv a=b PROBE
--sync-fd x PROBE
--block-fd 1.5 PROBE
--info-fd 99 PROBE
--json-status-fd <file PROBE
--args 99 PROBE
--args <dir PROBE
--args <<--args,0 PROBE
--args <<--bind,dir /a PROBE
--args <<--dir,/a,true
--args <<--perms,0700 --dir /a PROBE
--args <<--overlay-src,dir --tmp-overlay /a PROBE

SYSTEM missing
SYSTEM ''
SYSTEM --unshare-pid --json-status-fd > --argv0 other missing
SYSTEM /usr
SYSTEM --bind bin /own --setenv PATH /own:/missing true
SYSTEM --bind bin /own --setenv PATH /own lost
SYSTEM --symlink loop /loop --setenv PATH /loop:/bin true
--bind bin /own /own/plain
SYSTEM --json-status-fd > false
SYSTEM --unshare-pid --json-status-fd > ls --unknown
`

// byCaller are cases whose success depends on being root.
const byCaller = `
--uid 5 PROBE
--gid 5 PROBE
--uid 0 --gid 0 PROBE
--mqueue /a PROBE
--bind /root/missing /a PROBE
--perms 0 --dir /a --chdir /a PROBE
`

// refused are the options that nsbox does not have.
var refused = []string{"--userns", "--userns2", "--pidns", "--userns-block-fd", "--exec-label", "--file-label"}
