# In an init container: names USER GROUPS_BEFORE GROUPS_AFTER [PROGRAM [ARGUMENT]...]
# Writes the job's /etc/passwd and /etc/group, which hold the image's own lines too. The first line for an id counts.
copy() { [ -r $1 ] && while IFS= read -r line || [ "$line" ]; do printf '%s\n' "$line"; done < $1; }
{ printf %s "$1"; copy /etc/passwd; } > /.windlass/state/passwd
{ printf %s "$2"; copy /etc/group; printf %s "$3"; } > /.windlass/state/group
shift 3
exec "$@"
