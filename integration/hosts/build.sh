#!/bin/bash
# Usage: build.sh DIR
# Builds DIR/disk.img, a Debian 13 with systemd, sshd, AppArmor and Podman. It needs root, and installs nothing here.
set -euo pipefail
umask 022
# Debian 12's AppArmor cannot read the profile that nsbox prints for Ubuntu.
suite=trixie
packages=systemd,systemd-sysv,udev,kmod,dbus,dbus-user-session,libpam-systemd,openssh-server,openssh-client
packages+=,procps,sudo,apparmor,podman,crun,uidmap,bubblewrap

mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p)
if [[ -z $mirror ]]; then
	echo "apt knows no source of Debian: this needs Debian's package lists (apt-get update)" >&2
	exit 1
fi
mkdir -p "$1"
work=$(mktemp -d "$1/build.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
chmod 755 "$work"
apt-config dump Acquire >"$work/apt.conf"

# mmdebstrap mounts /proc and /dev in the tree. In a namespace, no failure leaves them behind.
unshare --mount mmdebstrap --quiet --mode=root --variant=essential --include="$packages" --aptopt="$work/apt.conf" \
	--dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
	--dpkgopt='path-exclude=/usr/share/man/*/*' \
	"$suite" "$work/root" "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"

chroot "$work/root" /bin/bash -e <<'SETUP'
export PATH=/usr/bin:/usr/sbin
rm -rf /etc/apt /etc/resolv.conf
echo guest >/etc/hostname
echo '127.0.0.1 localhost guest' >/etc/hosts
useradd --create-home --uid 1000 --shell /bin/bash dev
echo 'dev ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/dev
install -d -m 700 /root/.ssh /home/dev/.ssh
ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
cp /root/.ssh/id_ed25519.pub /home/dev/.ssh/authorized_keys
chown -R dev: /home/dev
echo "127.0.0.1 $(cat /etc/ssh/ssh_host_ed25519_key.pub)" >/root/.ssh/known_hosts
SETUP

/sbin/mke2fs -q -t ext4 -O ^has_journal -d "$work/root" "$work/disk.img" 3G
mv "$work/disk.img" "$1"
