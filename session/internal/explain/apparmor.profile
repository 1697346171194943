abi <abi/4.0>,
include <tunables/global>

profile @NAME@ "@BINARY@" flags=(unconfined) {
  userns,
  include if exists <local/nsbox>
}
