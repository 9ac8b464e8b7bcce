# A one-node cluster. The current namespace is `dev`, which enforces the `restricted` Pod Security standard.
#
# There is no registry, and by default a pod always pulls an image tagged `latest`. So a pod must either set
# imagePullPolicy or name the same image as localhost/box:local.
#
# Addresses other than the loopback are from ranges kept for examples.

cluster=$scratch/cluster

write_credentials() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$cluster/tokens.csv"
  # One key serves for TLS and for signing the tokens of service accounts.
  quietly openssl req -x509 -subj /CN=devhelp-ci -addext subjectAltName=IP:127.0.0.1 \
    -newkey rsa:2048 -noenc -keyout "$cluster/tls.key" -out "$cluster/tls.crt"
  cat >"$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: box
contexts:
  - name: box
    context: {cluster: box, user: admin, namespace: dev}
clusters:
  - name: box
    cluster: {server: "https://127.0.0.1:6443", certificate-authority: "$cluster/tls.crt"}
users:
  - name: admin
    user: {token: "$token"}
END
}

start_containerd() {
  mkdir "$cluster/cni"
  cat >"$cluster/cni/pods.conflist" <<END
{
  "cniVersion": "0.4.0",
  "name": "pods",
  "plugins": [{"type": "bridge", "ipam": {"type": "host-local", "subnet": "192.0.2.0/24"}}]
}
END
  cat >"$cluster/containerd.toml" <<END
version = 2
root = "$cluster/containerd"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:latest"
disable_apparmor = true
# A root without CAP_SYS_RESOURCE may not lower an OOM score.
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$cluster/cni"
END
  start_daemon containerd containerd --config "$cluster/containerd.toml"
}

# Every pod has a container that only holds its namespaces. catatonit is static, and has a mode for just that.
pause_image() {
  tar --dereference -C /usr/bin -cf "$cluster/catatonit.tar" catatonit
  pack_image "$1" localhost/pause:latest "$cluster/catatonit.tar" '{"Entrypoint": ["/catatonit", "-P"]}'
}

load_images() {
  box_image "$cluster/box.tar"
  pause_image "$cluster/pause.tar"
  wait_for containerd ctr version
  quietly ctr --namespace k8s.io images import "$cluster/box.tar"
  quietly ctr --namespace k8s.io images import "$cluster/pause.tar"
  quietly ctr --namespace k8s.io images tag localhost/box:latest localhost/box:local
}

start_api_server() {
  # In memory, since a slow disk makes etcd's requests time out.
  start_daemon etcd etcd --data-dir /run/etcd \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
  wait_for etcd etcdctl --dial-timeout 300ms endpoint health
  # With no taints and no controller that watches the node, a busy machine cannot get pods evicted.
  start_daemon kube-apiserver kube-apiserver \
    --disable-admission-plugins TaintNodesByCondition \
    --etcd-servers http://127.0.0.1:2379 \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
    --service-cluster-ip-range 203.0.113.0/24 \
    --tls-cert-file "$cluster/tls.crt" --tls-private-key-file "$cluster/tls.key" \
    --authorization-mode RBAC --token-auth-file "$cluster/tokens.csv" \
    --service-account-issuer devhelp-ci \
    --service-account-key-file "$cluster/tls.key" --service-account-signing-key-file "$cluster/tls.key"
}

start_controllers() {
  local options=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
  start_daemon kube-scheduler kube-scheduler "${options[@]}"
  start_daemon kube-controller-manager kube-controller-manager "${options[@]}" --root-ca-file "$cluster/tls.crt" \
    --controllers garbagecollector,job,namespace,root-ca-cert-publisher,serviceaccount,ttl-after-finished
}

# A kubelet sets these machine-wide sysctls, and exits if it cannot. It leaves alone one that seems right already.
fake_sysctls() {
  local setting fake
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    fake=$(mktemp -p "$cluster")
    echo "${setting#*=}" >"$fake"
    chmod 444 "$fake"
    mount --bind "$fake" "/proc/sys/${setting%=*}"
  done
}

start_kubelet() {
  cat >"$cluster/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: $cluster/volume-plugins
podLogsDir: $cluster/pod-logs

# Nothing outside this network namespace can connect.
address: 127.0.0.1
authorization: {mode: AlwaysAllow}
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}

# Take the machine as it is.
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
maxOpenFiles: $(ulimit -Hn)
oomScoreAdj: 0
resolvConf: ""

# However full the disk is, evict no pod and delete no image. Naming one threshold drops the defaults of the others.
evictionHard: {memory.available: "0%"}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
END
  fake_sysctls
  start_daemon kubelet kubelet --config "$cluster/kubelet.yaml" --kubeconfig "$KUBECONFIG" \
    --root-dir "$cluster/kubelet" --hostname-override 127.0.0.1
}

create_namespace() {
  quietly kubectl create namespace dev
  quietly kubectl label namespace dev pod-security.kubernetes.io/enforce=restricted
  wait_for "the default service account" kubectl get serviceaccount/default configmap/kube-root-ca.crt
}

node_is_ready() {
  kubectl wait --for condition=Ready --timeout 2s node/127.0.0.1
}

first_pod_has_run() {
  kubectl wait --for 'jsonpath={.status.phase}=Succeeded' --timeout 5s pod/first && return
  kubectl get events
  return 1
}

# Only a pod that has run shows that every part is ready.
run_first_pod() {
  cat >"$cluster/first-pod.yaml" <<END
apiVersion: v1
kind: Pod
metadata: {name: first}
spec:
  restartPolicy: OnFailure
  containers:
    - name: first
      image: localhost/box:local
      command: [/bin/sh, -c, "true"]
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
END
  wait_for "the first pod's admission" kubectl apply --validate=false --filename "$cluster/first-pod.yaml"
  wait_for "the first pod" first_pod_has_run
  quietly kubectl delete pod/first
}

start_engine() {
  [ -x "$kubernetes_prefix/bin/kubelet" ] || die "Kubernetes is not installed: run $here/install"
  # Only these, since the rest of that folder would hide the system's programs.
  ln -s "$kubernetes_prefix"/bin/{etcd,kube}* "$scratch/bin"
  mkdir "$cluster"
  export_for_clients KUBECONFIG="$cluster/kubeconfig"
  write_credentials
  start_containerd
  start_api_server
  load_images
  wait_for "the API server" kubectl get --raw /readyz
  start_controllers
  start_kubelet
  create_namespace
  wait_for "the node" node_is_ready
  run_first_pod
}
