# The caller's end of a connection, which is its standard input and output: call HOST VERB [SESSION COMMAND]
# A remote command takes four. Each of the first three parks its socket and dials the next, so that one process ends up
# with them all, on descriptors 7 to 9. rsh.sh has put its own streams on 4 to 6.
. /.windlass/files/protocol
_w_host=$1 _w_verb=$2 _w_session=$3 _w_command=$4
[ $_w_verb = in ] && _w_session=$($_w_box cat /proc/sys/kernel/random/uuid)

echo hello
read -r -t 60 _w_challenge || { echo "no answer" >&2; exit 255; }
_w_sent=
if [ $_w_verb = run ]; then
    _w_sent=$_w_command
    # Once this request has gone the command may be running, and no complaint may make rsh.sh try again.
    exec 2>&6
fi
_w_prove "$_w_challenge" $_w_host $_w_verb "$_w_session" "$_w_sent"
echo "$_w_proof $_w_verb $_w_session $_w_sent"
read -r _w_answer
[ "$_w_answer" = ok ] || { echo "${_w_answer:-connection closed} by $_w_host" >&2; exit 255; }

case $_w_verb in
    ping | go) exit 0 ;;
    in) exec 7>&1; _w_dial out $_w_session "$_w_command" ;;
    out) exec 8<&0; _w_dial err $_w_session "$_w_command" ;;
    err) exec 9<&0; _w_dial run $_w_session "$_w_command" ;;
esac

# The far end sees a stream close only when no other process holds its socket.
$_w_copy <&4 >&7 2> /dev/null 5>&- 6>&- 8<&- 9<&- &
_w_input=$!
exec 4<&- 7>&-
$_w_copy <&8 >&5 2> /dev/null 9<&- &
_w_outputs=$!
exec 8<&-
$_w_copy <&9 >&6 2> /dev/null &
exec 9<&-
read -r _w_status || echo "windlass-rsh: lost the connection to $_w_host" >&2
wait $_w_outputs $! 2> /dev/null
kill $_w_input 2> /dev/null
exit ${_w_status:-255}
