# The first process of a job's container: run DIRECTORY STDOUT STDERR PROGRAM [ARGUMENT]...
cd "$1" || exit
shift 3
trap 'kill -TERM -1' TERM
"$@" &
until wait $!; windlass_status=$?; ! kill -0 $! 2> /dev/null; do :; done
exit $windlass_status
