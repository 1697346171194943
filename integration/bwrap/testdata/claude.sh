#!/bin/bash
# claude with the host's toolchain and network, and the project as its only workspace.
set -eu
args=(--ro-bind /usr /usr --ro-bind /etc /etc --proc /proc --dev /dev --tmpfs /tmp)
for link in /bin /lib /lib64; do
	[ ! -L $link ] || args+=(--symlink "$(readlink $link)" $link)
done
exec bwrap "${args[@]}" \
	--unshare-all --share-net --hostname sandbox --die-with-parent \
	--ro-bind "$HOME/.local" "$HOME/.local" --ro-bind-try "$HOME/.bashrc" "$HOME/.bashrc" \
	--bind "$HOME/.claude" "$HOME/.claude" \
	--file 8 "$HOME/.claude.json" --file 9 "$HOME/.gitconfig" \
	--bind "$PWD" "$PWD" \
	"$HOME/.local/bin/claude" --dangerously-skip-permissions "$@" 8<"$HOME/.claude.json" 9<"$HOME/.gitconfig"
