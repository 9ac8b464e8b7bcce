# podman, as root or as an ordinary user. It has no daemon.

write_podman_config() {
  local state=$1
  cat >"$CONTAINERS_CONF" <<END
[containers]
# The default limits are higher than a root without CAP_SYS_RESOURCE may set.
default_ulimits = []
# A rootless network needs /dev/net/tun, which may be for root only.
netns = "none"

[network]
network_config_dir = "$state/networks"

[engine]
# crun refuses hybrid cgroups.
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
image_copy_tmp_dir = "$state/tmp"
END
  cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "overlay"
graphroot = "$state/storage"
rootless_storage_path = "$state/storage"
runroot = "$XDG_RUNTIME_DIR/containers"
END
}

switch_to_ordinary_user() {
  # useradd gives out subordinate ids only if these exist.
  touch /etc/subuid /etc/subgid
  add_account tester "$HOME"
  chown -R tester: "$@"
  export USER=tester
  command_prefix=(setpriv --reuid tester --regid tester --clear-groups)
  # podman enters the working directory again by its full path.
  "${command_prefix[@]}" test -x "$(pwd -P)" || cd "$HOME"
}

start_engine() {
  local state=$scratch/podman
  export_for_clients CONTAINERS_CONF="$scratch/containers.conf" CONTAINERS_STORAGE_CONF="$scratch/storage.conf" \
    XDG_RUNTIME_DIR=/run/podman-user
  install -d -m 700 "$XDG_RUNTIME_DIR" "$state" "$state/networks" "$state/tmp"
  write_podman_config "$state"
  box_image "$scratch/box.tar"
  if [ "$engine" = podman-rootless ]; then
    switch_to_ordinary_user "$XDG_RUNTIME_DIR" "$state"
  fi
  quietly "${command_prefix[@]}" podman load --input "$scratch/box.tar"
}
