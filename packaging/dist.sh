#!/bin/bash
# Usage: dist.sh VERSION ARCH...
# Packs each bin/ARCH/nsbox into dist/. The same commit and Go release give the same bytes.
set -euo pipefail
umask 022
export LC_ALL=C TZ=UTC VERSION=${1#v} ARCH
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export SOURCE_DATE_EPOCH
shift

top=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
mkdir dist

for ARCH; do
	name=nsbox-$VERSION-linux-$ARCH
	tree=$work/$ARCH/tree
	packaging/install.sh "bin/$ARCH/nsbox" "$tree"
	install -D -m 644 -t "$tree/share/doc/nsbox" LICENSE README.md
	install -D -m 644 -t "$tree/share/doc/nsbox/docs" docs/*.md docs/*.svg
	packaging/notices.sh "bin/$ARCH/nsbox" >"$tree/share/doc/nsbox/THIRD-PARTY-NOTICES"
	find "$tree" -exec touch --no-dereference --date "@$SOURCE_DATE_EPOCH" {} +
	tar --create --directory "$tree" --transform "s|^\.|$name|S" --format=gnu --sort=name \
		--owner=0 --group=0 --numeric-owner . | gzip -9n >"dist/$name.tar.gz"

	gzip -9n "$tree/share/man/man1/nsbox.1"
	# Doctor derives the same name from this path, and another from any other.
	sed 's|@BINARY@|/usr/bin/nsbox|; s|@NAME@|usr.bin.nsbox|' session/internal/explain/apparmor.profile >"$work/$ARCH/apparmor.profile"
	cp packaging/post{install,remove}.sh "$work/$ARCH"
	for format in deb rpm; do
		(cd "$work/$ARCH" && "$top/.cache/bin/nfpm" package --config "$top/packaging/nfpm.yaml" --packager $format --target "$top/dist")
	done
done
cd dist
sha256sum -- * >"$work/SHA256SUMS"
mv "$work/SHA256SUMS" .
