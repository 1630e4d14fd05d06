# The part of rsh.sh that takes $_w_command to the pod $_w_host.

# Torque's launcher carried a script's variables and directory to the other nodes, and `module load; mpirun` counts on
# that. Only what the script changed is sent, which leaves each pod's own variables alone and Secrets off the network.
_w_context() {
    printf "_w_nl='\n'\n{ :\n"
    _w_exports | $_w_box grep -vxFf /.windlass/state/environment
    printf 'cd "$PWD"; } 2> /dev/null\n'
}

_w_command=$({ [ "${0##*/}" = ssh ] || _w_context; printf %s "$_w_command"; } | $_w_box base64 | $_w_box tr -d '\n')
if [ ${#_w_command} -gt 128000 ]; then
    echo "${0##*/}: the command and its variables are over the limit of 96,000 bytes" >&2
    exit 255
fi

exec 4<&0 5>&1 6>&2
_w_persist in "" "$_w_command"
_w_status=$?
[ "$_w_why" ] && echo "${0##*/}: cannot reach $_w_host: $_w_why" >&2
exit $_w_status
