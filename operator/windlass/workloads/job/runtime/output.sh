# What run.sh adds for a job with output files: from here on its output goes to them, and still to the pod's log.

# Sends descriptor $1 through tee to file $2. tee outlives a TERM, and ends when its last writer has.
_w_relay() {
    _w_pipe=/dev/shm/.windlass$1
    (_w_tool mkfifo $_w_pipe) && (_w_tool tee < /dev/null) ||
        _w_fail "output files need mkfifo and tee in the image, and a writable /dev/shm"
    (trap '' TERM HUP; _w_tool tee -a "$2" < $_w_pipe >&$1) &
    _w_relays="$_w_relays $!"
    eval "exec $1> $_w_pipe"
}

# What the job left in the background has a second to finish its output.
_w_drain() {
    trap '_w_find && kill -KILL $_w_found' ALRM
    { (_w_tool sleep 1); kill -ALRM $$; } &
    for _w_each in $_w_relays; do _w_wait $_w_each; done
}

# Both are tried before either is emptied.
for _w_file in "$_w_out" "$_w_err"; do
    # PBS scripts make their log's directory themselves, since Torque delivered the files only at the end.
    case $_w_file in ?*/*) [ -d "${_w_file%/*}" ] || (_w_tool mkdir -p "${_w_file%/*}") 2> /dev/null ;; esac
    [ -z "$_w_file" ] || _w_why=$({ true >> "$_w_file"; } 2>&1) ||
        _w_fail "cannot open output file \"$_w_file\": ${_w_why##*: }"
done
for _w_file in "$_w_out" "$_w_err"; do
    [ "$_w_file" ] && [ "$WINDLASS_ATTEMPT" = 1 ] && true > "$_w_file"
done
[ "$_w_out" ] && _w_relay 1 "$_w_out"
if [ "$_w_err" ]; then
    if [ "$_w_err" = "$_w_out" ]; then exec 2>&1; else _w_relay 2 "$_w_err"; fi
fi
