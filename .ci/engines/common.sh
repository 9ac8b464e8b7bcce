# What install, with and inside share.

system_path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

die() {
  echo "engines: $*" >&2
  exit 1
}

require_root() {
  [ "$(id -u)" -eq 0 ] || die "this needs root"
}

kubernetes_prefix() {
  echo "${XDG_CACHE_HOME:-$HOME/.cache}/devhelp-ci/kubernetes"
}
