# Torque's pbsdsh: runs a program once for each of the job's slots. Exits as the first task that failed did.
_w_usage() {
    echo "usage: pbsdsh [-c COPIES | -n SLOT | -h HOST | -u] [-s] [-v] [-o] [--] PROGRAM [ARGUMENT]..." >&2
    exit 2
}

# Appends a word to $_w_line, quoted for the far shell.
_w_quote() {
    _w_rest=$1 _w_line="$_w_line '"
    while case $_w_rest in *\'*) ;; *) false ;; esac; do
        _w_line="$_w_line${_w_rest%%\'*}'\\''" _w_rest=${_w_rest#*\'}
    done
    _w_line="$_w_line$_w_rest'"
}

_w_collect() {
    for _w_pid in $_w_tasks; do
        wait ${_w_pid#*:}
        _w_status=$?
        [ $_w_status = 0 ] && [ -z "$_w_v" ] || echo "pbsdsh: task ${_w_pid%:*} exit status $_w_status" >&2
        [ $_w_code = 0 ] && _w_code=$_w_status
    done
    _w_tasks=
}

_w_code=0 _w_count=0
while getopts c:n:h:usvo _w_option; do
    case $_w_option in
        [cn]) case $OPTARG in '' | *[!0-9]*) _w_usage ;; esac ;;
        \?) _w_usage ;;
    esac
    eval "_w_$_w_option=\${OPTARG:-1}"
done
shift $((OPTIND - 1))
[ $# != 0 ] || _w_usage
for _w_word; do _w_quote "$_w_word"; done

# More copies than slots go round again.
while :; do
    _w_slot=-1 _w_last= _w_before=$_w_count
    while read -r _w_host; do
        _w_slot=$((_w_slot + 1))
        if [ $_w_host != "$_w_last" ]; then
            _w_last=$_w_host
        elif [ "$_w_u$_w_h" ]; then
            continue
        fi
        [ "${_w_n:-$_w_slot}" -eq $_w_slot ] && [ "${_w_h:-$_w_host}" = $_w_host ] || continue
        [ "$_w_c" ] && [ $_w_count -ge $_w_c ] && break
        _w_task="export PBS_NODENUM=${_w_host##*-} PBS_VNODENUM=$_w_slot PBS_TASKNUM=$((_w_count + 2))"
        _w_task="$_w_task PBS_ENVIRONMENT=PBS_BATCH; exec$_w_line"
        if [ -f /.windlass/files/peers ]; then
            /.windlass/files/bin/windlass-rsh -n $_w_host "$_w_task" &
        else
            /bin/sh -c "$_w_task" &
        fi
        _w_tasks="$_w_tasks $_w_count:$!" _w_count=$((_w_count + 1))
        [ "$_w_s" ] && _w_collect
    done < "$PBS_NODEFILE"
    [ $_w_count != $_w_before ] && [ $_w_count -lt "${_w_c:-0}" ] || break
done
_w_collect
[ $_w_count != 0 ] || { echo "pbsdsh: no slot in \$PBS_NODEFILE matches" >&2; exit 2; }
exit $_w_code
