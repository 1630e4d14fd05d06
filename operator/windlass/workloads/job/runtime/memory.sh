# Sets $_w_kills to the number of this container's processes that the kernel has killed for memory, on cgroup v1 or v2.
# If it has risen, says so on standard error. A script goes on after such a kill, and may well end with 0.
_w_seen=${_w_kills:-0} _w_kills=0
for _w_file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
    [ -r $_w_file ] && while read -r _w_key _w_count; do [ $_w_key != oom_kill ] || _w_kills=$_w_count; done < $_w_file
done
[ $_w_kills = $_w_seen ] ||
    echo "windlass: memory ran out on $WINDLASS_NODE, and a process of the job was killed: ask for more memory" >&2
