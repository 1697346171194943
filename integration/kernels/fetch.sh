#!/bin/bash
# Usage: fetch.sh METAPACKAGE DIR
# Unpacks the Debian kernel that METAPACKAGE stands for into DIR. It installs nothing.
set -euo pipefail
package=$(apt-cache depends "$1" | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
if [[ -z $package ]]; then
	echo "apt knows no $1: this needs Debian 12's package lists (apt-get update)" >&2
	exit 1
fi
mkdir -p "$(dirname "$2")"
work=$(mktemp -d "$2.XXXXXX")
trap 'rm -rf "$work"' EXIT
(cd "$work" && apt-get download -qq "$package")
dpkg-deb --extract "$work"/*.deb "$work/files"
/sbin/depmod --basedir "$work/files" "${package#linux-image-}"
mv "$work/files" "$2"
