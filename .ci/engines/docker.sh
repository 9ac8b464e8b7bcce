# A Docker daemon. Containers are on its usual bridge, which leads nowhere.

start_engine() {
  export_for_clients DOCKER_HOST=unix:///run/engine.sock
  # A file of its own keeps the machine's daemon.json out. The address is from a range kept for examples.
  cat >"$scratch/daemon.json" <<END
{
  "hosts": ["$DOCKER_HOST"],
  "data-root": "$scratch/docker",
  "exec-opts": ["native.cgroupdriver=cgroupfs"],
  "bip": "192.0.2.1/24",
  "iptables": false,
  "ip-masq": false
}
END
  start_daemon dockerd dockerd --config-file "$scratch/daemon.json"
  box_image "$scratch/box.tar"
  wait_for dockerd docker version
  quietly docker load --input "$scratch/box.tar"
}
