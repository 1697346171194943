#!/bin/bash
# Usage: fetch.sh DIR RELEASE ARCH METAPACKAGE [PACKAGE...]
# Unpacks into DIR a static busybox and the kernel that METAPACKAGE stands for in that Debian release.
# Each PACKAGE goes into DIR/userland with what it depends on. It installs nothing.
set -euo pipefail
dir=$1 release=$2 arch=$3 meta=$4
shift 4
mkdir -p "$(dirname "$dir")"
work=$(realpath "$(mktemp -d "$dir.XXXXXX")")
trap 'rm -rf "$work"' EXIT

# The host's apt knows only its own release and architecture, so this one gets lists of its own, from the same mirrors.
# An old release may have lost its suite of updates, so a missing list is no error yet.
apt-get indextargets --format 'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(REPO_URI) $(CODENAME) main' \
	'Origin: Debian' 'Identifier: Packages' | sed "s/ bookworm/ $release/" | sort -u >"$work/sources.list"
mkdir -p "$work"/{lists,archives}/partial
options=(-qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$work/lists"
	-o Dir::State::status=/dev/null -o Dir::Cache="$work" -o APT::Architecture="$arch" -o APT::Architectures="$arch"
	-o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true)
apt-get "${options[@]}" update || true

package=$(apt-cache "${options[@]}" -q=0 depends "$meta" | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p') || true
if [[ -z $package ]]; then
	echo "apt finds no $meta in $release: this needs Debian 12's package lists (apt-get update)" >&2
	exit 1
fi
(cd "$work" && apt-get "${options[@]}" download "$package" busybox-static)
for deb in "$work"/*.deb; do
	dpkg-deb --extract "$deb" "$work/files"
done
/sbin/depmod --basedir "$work/files" "${package#linux-image-}"

if (($#)); then
	userland=$work/files/userland
	mkdir -p "$userland"/usr/{bin,sbin,lib}
	ln -s usr/bin usr/sbin usr/lib "$userland"
	apt-get "${options[@]}" install --download-only --no-install-recommends '?essential' "$@"
	for deb in "$work"/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar --extract --keep-directory-symlink --directory "$userland"
	done
	# The packages' own scripts would make these.
	cp "$userland/usr/share/base-passwd/passwd.master" "$userland/etc/passwd"
	cp "$userland/usr/share/base-passwd/group.master" "$userland/etc/group"
	cp "$userland/usr/share/libc-bin/nsswitch.conf" "$userland/etc"
	echo '127.0.0.1 localhost' >"$userland/etc/hosts"
	ln -s mawk "$userland/usr/bin/awk"
fi
mv "$work/files" "$dir"
