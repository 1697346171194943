#!/bin/bash
# Usage: notices.sh BINARY
# Prints the licences of Go and of each module that BINARY links.
set -euo pipefail
shopt -s nullglob

notice() {
	local files=("$2"/{LICEN[CS]E,COPYING,NOTICE,PATENTS}*)
	if ((${#files[@]} == 0)); then
		echo "$1 has no licence file in $2" >&2
		exit 1
	fi
	for file in "${files[@]}"; do
		printf '\n==== %s: %s ====\n\n' "$1" "${file##*/}"
		cat "$file"
	done
}

echo "nsbox contains the following software. The source of each module is at the address in its name."
notice "$(go env GOVERSION)" "$(go env GOROOT)"
go version -m "$1" | while read -r kind module version _; do
	if [[ $kind == dep ]]; then
		notice "$module $version" "$(go list -m -f '{{.Dir}}' "$module")"
	fi
done
