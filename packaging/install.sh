#!/bin/sh
# Usage: install.sh BINARY PREFIX
# Lays out nsbox under PREFIX. BINARY may be for another CPU, so bin/nsbox prints the completions.
set -eu
binary=$1 prefix=$2
umask 022

completion() {
	mkdir -p "$(dirname "$prefix/share/$2")"
	bin/nsbox completion "$1" >"$prefix/share/$2"
}

install -D -m 755 "$binary" "$prefix/bin/nsbox"
# Not bwrap: that name stays bubblewrap's.
for name in cursor-agent-sandboxed sandbox-claude; do
	# People have scripts of their own under these names.
	if [ -f "$prefix/bin/$name" ] && [ ! -L "$prefix/bin/$name" ]; then
		mv --backup=numbered "$prefix/bin/$name" "$prefix/bin/$name.old"
		echo "kept your $name as $prefix/bin/$name.old" >&2
	fi
	ln -sfn nsbox "$prefix/bin/$name"
done
install -D -m 644 docs/nsbox.1 "$prefix/share/man/man1/nsbox.1"
completion bash bash-completion/completions/nsbox
completion zsh zsh/site-functions/_nsbox
completion fish fish/vendor_completions.d/nsbox.fish
