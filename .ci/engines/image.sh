# Builds images from local files, as archives that Docker, podman and containerd can all load.

# busybox_layer FILE
busybox_layer() {
  local root applet
  root=$(mktemp -d -p "$scratch")
  chmod 755 "$root"
  mkdir -p "$root"/{bin,dev,etc,home,proc,root,sys}
  install -d -m 1777 "$root/tmp"
  install -d -o 1000 -g 1000 "$root/home/dev"
  printf '%s\n' root:x:0:0:root:/root:/bin/sh dev:x:1000:1000:dev:/home/dev:/bin/sh >"$root/etc/passwd"
  printf '%s\n' root:x:0: dev:x:1000: >"$root/etc/group"
  cp /bin/busybox "$root/bin"
  for applet in $(/bin/busybox --list); do
    [ -e "$root/bin/$applet" ] || ln -s busybox "$root/bin/$applet"
  done
  tar --numeric-owner -C "$root" -cf "$1" .
}

# pack_image ARCHIVE TAG LAYER CONFIG, where CONFIG is JSON.
pack_image() {
  local archive=$1 tag=$2 layer=$3 config=$4 parts digest
  parts=$(mktemp -d -p "$scratch")
  # The digest must be that of the plain tar.
  gzip --decompress --force <"$layer" >"$parts/layer.tar"
  digest=$(sha256sum <"$parts/layer.tar")
  cat >"$parts/config.json" <<END
{
  "os": "linux",
  "architecture": "$(dpkg --print-architecture)",
  "created": "$(date -u +%FT%TZ)",
  "config": $config,
  "rootfs": {"type": "layers", "diff_ids": ["sha256:${digest%% *}"]},
  "history": [{"created": "$(date -u +%FT%TZ)", "created_by": "$tag"}]
}
END
  echo "[{\"RepoTags\": [\"$tag\"], \"Config\": \"config.json\", \"Layers\": [\"layer.tar\"]}]" >"$parts/manifest.json"
  tar -C "$parts" -cf "$archive" manifest.json config.json layer.tar
  rm -r "$parts"
}

# box_image ARCHIVE: the image that tests use.
box_image() {
  local layer=$rootfs_tar path=$system_path
  if [ -z "$layer" ]; then
    layer=$scratch/busybox.tar
    path=/bin
    busybox_layer "$layer"
  fi
  pack_image "$1" localhost/box:latest "$layer" "{\"Env\": [\"PATH=$path\"], \"Cmd\": [\"/bin/sh\"]}"
}
