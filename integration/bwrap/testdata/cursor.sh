#!/bin/bash
# cursor-agent with a private home, the project, and only the listed programs.
set -eu
project=${PROJECT_DIR:-$PWD}
state=$HOME/.local/state/cursor-agent-sandbox
home=/home/agent

mkdir -p "$state/home/.cursor" "$HOME/.cursor/chats" "$HOME/.cursor/projects"
[ ! -f "$HOME/.gitconfig" ] || cp -u "$HOME/.gitconfig" "$state/home/"

args=(--unshare-pid --unshare-ipc --unshare-uts --die-with-parent --proc /proc --dev /dev --tmpfs /tmp)
args+=(--ro-bind /opt/cursor-agent /opt/cursor-agent --ro-bind /usr/lib /usr/lib)
for path in /usr/lib64 /usr/share/locale /etc/{resolv.conf,hosts,nsswitch.conf,ssl,passwd,group}; do
	args+=(--ro-bind-try "$path" "$path")
done
for link in /bin /lib /lib64; do
	[ ! -L $link ] || args+=(--symlink "$(readlink $link)" $link)
done
for name in bash sh env git diff ls cat head grep sed awk find sort mkdir rm touch id uname; do
	args+=(--ro-bind-try "/usr/bin/$name" "/usr/bin/$name")
done
args+=(--bind "$state/home" $home)
for shared in chats projects; do
	args+=(--bind "$HOME/.cursor/$shared" "$home/.cursor/$shared")
done
exec bwrap "${args[@]}" --bind "$project" "$project" --chdir "$project" \
	--setenv HOME $home --setenv PATH /usr/bin /opt/cursor-agent/cursor-agent "$@"
