# The first process of a node, alone in new mount, UTS, IPC and PID namespaces. When it ends, so does every container.
set -eu
name=$1 address=$2 home=$3 kubernetes=$4 runtime=$5 shared=$6 image=$7
trap 'exit 0' TERM INT
umask 022
mount() { command mount --no-mtab "$@"; } # Or it keeps notes in the host's /run.
echo "$name" > /proc/sys/kernel/hostname

# Everything gets a short, fixed path under /run: a socket's path holds 108 bytes, and the sandbox's may be longer.
# It is put together aside, because the sandbox may itself be under a folder that is about to be covered.
mkdir -p "$home/run" "$home/kubelet" "$home/containerd" "$home/log"
mount -t tmpfs -o mode=755 tmpfs "$home/run"
cd "$home/run"
mkdir node kubernetes runtime shared
cp "$image" busybox.tar
mount --bind "$home" node
mount --bind "$kubernetes" kubernetes
mount --bind "$runtime" runtime
mount --bind "$shared" shared
mount --rbind "$home/run" /run
cd /
PATH=/run/kubernetes/bin:/run/runtime/usr/bin:$PATH

# The kubelet and the network plugins write to these folders whatever they are told.
mount -t tmpfs -o mode=755 tmpfs /var/lib
mkdir /var/lib/kubelet /var/lib/containerd
mount --bind /run/node/kubelet /var/lib/kubelet
mount --bind /run/node/containerd /var/lib/containerd
mount --bind /run/node/log /var/log
mkdir -p "$shared"
mount --bind /run/shared "$shared"

# The kubelet sets these for the whole machine unless they already have its values. Show it files that do.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp /run/sysctl.XXXXXX)
    echo "${setting#*=}" > "$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
done

# Volumes need shared mounts. unshare has already cut them off from the host's.
mount --make-rshared /

containerd --config /run/node/containerd.toml &
until [ -S /run/containerd/containerd.sock ]; do
    kill -0 $!
    sleep 0.1
done
ctr --namespace k8s.io images import --snapshotter "$(cat /run/node/snapshotter)" /run/busybox.tar

kubelet --config /run/node/kubelet.json --kubeconfig /run/node/kubeconfig \
    --node-ip "$address" --node-labels windlass.dev/sandbox=true &
wait $!
