# Process 1 of a job's container: run DIRECTORY STDOUT STDERR [PROGRAM [ARGUMENT]...]
# It keeps the output, hands TERM on, and exits as the program does. A worker has no program.
# Any POSIX shell must do. Names start with "_w_", because an assignment would change a job's variable of that name.
trap 'exit 143' TERM
_w_dir=$1 _w_out=$2 _w_err=$3 _w_box= _w_relays= _w_stopped=
shift 3
if [ -f /.windlass/files/peers ]; then
    eval "$WINDLASS_SETUP"
    unset WINDLASS_SETUP
fi

_w_fail() {
    printf 'windlass: %s\n' "$1" >&2
    printf '%s' "$1" > /dev/termination-log
    exit "${2:-125}"
}

# The job's PATH may lack our tools. This replaces the shell that calls it.
_w_tool() {
    PATH=/usr/bin:/bin:$PATH
    exec $_w_box "$@"
}

# Lists the job's processes, and fails if there are none.
_w_find() {
    _w_found=
    for _w_pid in /proc/[0-9]*; do
        case " 1 $_w_relays " in
            *" ${_w_pid#/proc/} "*) ;;
            *) _w_found="$_w_found ${_w_pid#/proc/}" ;;
        esac
    done
    [ "$_w_found" ]
}

# A signal cuts wait short.
_w_wait() {
    while wait $1; _w_status=$?; [ -d /proc/$1 ]; do :; done
}

# PATH is searched here, because some builds of busybox prefer their own applet to the image's program.
_w_exec() {
    _w_name=$1 _w_rest=$PATH:
    shift
    case $_w_name in */*) _w_rest= _w_path=$_w_name ;; esac
    until [ -f "$_w_path" ] && [ -x "$_w_path" ]; do
        [ "$_w_rest" ] || _w_fail "cannot run \"$_w_name\": the image has no such executable file" 127
        _w_path=${_w_rest%%:*} _w_rest=${_w_rest#*:}
        _w_path=${_w_path:-.}/$_w_name
    done
    exec "$_w_path" "$@"
}

_w_barrier() { :; }

# Anywhere else, `kill -1` would reach processes that are not the job's.
[ $$ = 1 ] || _w_fail "the job's container must have a process namespace of its own"

if ! cd "$_w_dir" 2> /dev/null && [ $# != 0 ]; then
    _w_fail "workingDir \"$_w_dir\" is missing on node $WINDLASS_NODE, or closed to the job's user"
fi
export PATH="/.windlass/files/bin:$PATH"
[ -f /.windlass/files/peers ] && . /.windlass/files/peers

if [ -t 0 ]; then
    # Whatever is printed before someone attaches is lost to them, so wait for their first line.
    read -r _w_line
    _w_barrier
    _w_exec "$@"
fi

[ "$_w_out$_w_err" ] && . /.windlass/files/output

if [ $# != 0 ]; then
    # A shell starts its background commands with these two ignored.
    (trap - INT QUIT; _w_barrier; _w_exec "$@") &
fi
# Every process gets the TERM, since a script's trap waits for its foreground command. On a worker, $! is the agent.
trap '_w_stopped=1; kill -TERM -1 2> /dev/null' TERM
_w_wait $!
_w_code=$_w_status
exec > /dev/null 2>&1

# A script without a trap dies at once, while the program that it started may be saving its work.
while [ "$_w_stopped" ] && _w_find; do
    (_w_tool sleep 0.1) || (_w_tool sleep 1)
done

[ "$_w_relays" ] && _w_drain
exit $_w_code
