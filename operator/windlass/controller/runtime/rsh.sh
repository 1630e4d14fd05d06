# Runs a command on another of the job's pods, as ssh would: windlass-rsh [OPTION]... [USER@]HOST COMMAND...
# It also answers to "ssh", for old scripts, and then leaves hosts outside the job to the image's ssh.
. /.windlass/files/protocol

# Sets $_w_host, $_w_command and $_w_input. Of ssh's options only -n has a meaning here.
_w_parse() {
    _w_host= _w_input=yes
    while [ $# != 0 ]; do
        case $1 in
            -[BbcDEeFIiJLlmOoPpQRSWw]) [ $# = 1 ] || shift ;;
            -[BbcDEeFIiJLlmOoPpQRSWw]*) ;;
            -*n*) _w_input= ;;
            -*) ;;
            *) [ "$_w_host" ] && break; _w_host=${1#*@} ;;
        esac
        shift
    done
    _w_command=$*
}

_w_parse "$@"
read -r _w_prefix < /.windlass/state/prefix
[ "$_w_host" = localhost ] && _w_host=$_w_prefix$WINDLASS_RANK
if ! $_w_box grep -qxFe "${_w_host%%.*}" /.windlass/state/nodes; then
    if [ "${0##*/}" = ssh ]; then
        IFS=:
        for _w_dir in $PATH; do
            [ -x "$_w_dir/ssh" ] && ! [ "$_w_dir/ssh" -ef "$0" ] && exec "$_w_dir/ssh" "$@"
        done
    fi
    printf '%s: host "%s" is not in $PBS_NODEFILE\n' "${0##*/}" "$_w_host" >&2
    exit 255
fi
_w_host=${_w_host%%.*}
[ "$_w_input" ] || exec < /dev/null
# Without a command, the far shell reads its commands from standard input.
_w_command=${_w_command:-exec sh}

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
