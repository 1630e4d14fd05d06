# Serves one connection of the remote shell, which is its standard input and output. See protocol.sh.
# A shell cannot close half a socket, nor mix binary streams in one, so each stream has a connection and a named pipe.
exec 2> /dev/null
. /.windlass/files/protocol

# Until the proof, a caller gets little time and little memory.
read -r -t 30 -n 16 _w_line || exit
_w_challenge=$($_w_box cat /proc/sys/kernel/random/uuid) || exit
echo $_w_challenge
read -r -t 30 -n 140000 _w_given _w_verb _w_session _w_command || exit
_w_prove $_w_challenge $_w_prefix$WINDLASS_RANK "$_w_verb" "$_w_session" "$_w_command" || exit
[ "$_w_given" = $_w_proof ] || { echo refused; exit 1; }

_w_pipes=/.windlass/state/$_w_session
case $_w_verb in in | out | err) $_w_box mkfifo $_w_pipes.$_w_verb || exit ;; esac
echo ok
case $_w_verb in
    go) echo > /.windlass/state/go ;;
    in) exec $_w_copy > $_w_pipes.in ;;
    out | err) exec $_w_copy < $_w_pipes.$_w_verb ;;
    run)
        _w_shell=/bin/sh
        [ -x $_w_shell ] || _w_shell="$_w_box sh"
        _w_command=$(echo "$_w_command" | $_w_box base64 -d)
        . /.windlass/files/memory
        exec 3< $_w_pipes.in 4> $_w_pipes.out 5> $_w_pipes.err
        # In a session of its own, so that its `kill 0` spares the agent.
        (exec $_w_box setsid $_w_shell -c "$_w_command" <&3 >&4 2>&5 3<&- 4>&- 5>&-)
        _w_status=$?
        . /.windlass/files/memory 2>&5
        exec 3<&- 4>&- 5>&-
        echo $_w_status
        exec $_w_box rm $_w_pipes.in $_w_pipes.out $_w_pipes.err
        ;;
esac
