#!/usr/bin/env bash
# `make demo`: a local cluster, the placement examples, and a submission that an ACL refuses.
set -euo pipefail
cd "$(dirname "$0")/.."
sandbox=${SANDBOX:-$PWD/.sandbox}

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

nodes=()
if [ "$(id -u)" != 0 ]; then
    echo "Real nodes need root (sudo make demo). These nodes are simulated: jobs are placed, but run nothing."
    nodes=(--simulated 4 --cpus 2)
fi
windlass sandbox down --dir "$sandbox" 2>/dev/null
exports=$(windlass sandbox up --dir "$sandbox" "${nodes[@]}")
eval "$exports"
[ -n "${KEEP:-}" ] || trap 'windlass sandbox down --dir "$sandbox" 2>/dev/null' EXIT

show kubectl apply -f examples/queue.yaml -f examples/placement.yaml
show kubectl wait --for=condition=Succeeded --timeout=3m -f examples/placement.yaml
show kubectl get wjob
show kubectl get wjob -o 'custom-columns=NAME:.metadata.name,NODES:.status.placement[*].node,CPUS:.status.placement[*].cpus'
if [ ${#nodes[@]} = 0 ]; then
    for job in four-nodes two-by-two five-cpus; do
        show windlass logs "$job"
    done
fi

bob=$(windlass sandbox user bob --group chem --dir "$sandbox")
printf '\n$ kubectl apply -f examples/refused.yaml  # as bob, of the group chem\n'
if kubectl --kubeconfig "$bob" apply -f examples/refused.yaml 2>&1; then
    echo "error: the queue should have refused bob" >&2
    exit 1
fi
[ -z "${KEEP:-}" ] || printf '\nThe sandbox is still up. To use it:\n%s\nTo end it: windlass sandbox down --dir %q\n' "$exports" "$sandbox"
