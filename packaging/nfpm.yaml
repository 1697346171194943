# Sources are relative to the folder that dist.sh lays out.
name: nsbox
arch: ${ARCH}
version: ${VERSION}
section: devel
maintainer: The nsbox project
license: MIT
description: |
  Sandbox for coding agents
  nsbox runs a coding agent, or any command, so that it sees one project and
  the tools it needs, and nothing else of the user's.
rpm:
  buildhost: localhost # the real name would differ between builds
scripts:
  postinstall: postinstall.sh
  postremove: postremove.sh
contents:
  - { src: tree/bin/nsbox, dst: /usr/bin/nsbox }
  - { src: nsbox, dst: /usr/bin/cursor-agent-sandboxed, type: symlink, file_info: { mode: 0777 } }
  - { src: nsbox, dst: /usr/bin/sandbox-claude, type: symlink, file_info: { mode: 0777 } }
  - { src: tree/share/man/man1/nsbox.1.gz, dst: /usr/share/man/man1/nsbox.1.gz }
  - { src: tree/share/bash-completion/completions/nsbox, dst: /usr/share/bash-completion/completions/nsbox }
  - { src: tree/share/zsh/site-functions/_nsbox, dst: /usr/share/zsh/vendor-completions/_nsbox, packager: deb }
  - { src: tree/share/zsh/site-functions/_nsbox, dst: /usr/share/zsh/site-functions/_nsbox, packager: rpm }
  - { src: tree/share/fish/vendor_completions.d/nsbox.fish, dst: /usr/share/fish/vendor_completions.d/nsbox.fish }
  - { src: tree/share/doc/nsbox, dst: /usr/share/doc/nsbox, type: tree }
  - { src: tree/share/doc/nsbox/LICENSE, dst: /usr/share/doc/nsbox/copyright, packager: deb }
  - { dst: /usr/share/nsbox, type: dir }
  - { src: apparmor.profile, dst: /usr/share/nsbox/apparmor.profile }
