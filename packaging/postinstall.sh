#!/bin/sh
# Ubuntu gives user namespaces only to programs that have an AppArmor profile.
set -e
shipped=/usr/share/nsbox/apparmor.profile
active=/etc/apparmor.d/usr.bin.nsbox

# AppArmor before 4.0 cannot read the profile, and its service would then fail at every boot.
apparmor_parser --skip-kernel-load --skip-cache "$shipped" >/dev/null 2>&1 || exit 0

# A link follows upgrades, and leaves a profile of the administrator's alone.
[ -e "$active" ] || ln -sf "$shipped" "$active"
if [ -d /sys/kernel/security/apparmor ]; then
	apparmor_parser --replace "$active" || echo "nsbox: could not load $active; run nsbox doctor" >&2
fi
