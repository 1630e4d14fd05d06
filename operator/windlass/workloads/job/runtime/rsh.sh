# Runs a command on one of the job's pods, as ssh would: windlass-rsh [OPTION]... [USER@]HOST COMMAND...
# It also answers to "ssh", for old scripts, and then leaves hosts outside the job to the image's ssh.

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
if [ -f /.windlass/files/peers ]; then
    . /.windlass/files/protocol
    _w_self=$_w_prefix$WINDLASS_RANK
    _w_is_ours() { $_w_box grep -qxFe "$1" /.windlass/state/hosts; }
else
    read -r _w_self < /.windlass/files/nodes
    _w_is_ours() { [ "$1" = $_w_self ]; }
fi
# On the node's own network, the host's name is the node's.
case $_w_host in localhost | "${WINDLASS_NODE:-localhost}") _w_host=$_w_self ;; esac
if ! _w_is_ours "${_w_host%%.*}"; then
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

[ -f /.windlass/files/peers ] || exec /bin/sh -c "$_w_command"
. /.windlass/files/remote
