#!/bin/sh
set -e
active=/etc/apparmor.d/usr.bin.nsbox

# The link dangles after a removal, but not during an upgrade.
if [ -L "$active" ] && [ ! -e "$active" ]; then
	rm "$active"
fi
