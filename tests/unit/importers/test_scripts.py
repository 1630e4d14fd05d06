"""Shell scripts round qmgr: imported where their text decides, and reported line by line where it does not."""

import random
import re
import shutil
import subprocess

import pytest

from tests.support.importing import Import
from windlass.api.manifests import ManifestError

SCRIPTS = {
    "escaped quotes": r"""
echo "Creating \"batch\""
qmgr -c "create queue batch"
qmgr -c "set queue batch comment = \"it's #1; costs \$5\""
qmgr -c 'create queue b comment = "$5 or `so`"'
""",
    "comments with apostrophes": """
# Don't run this twice.
qmgr -c 'create queue a'  # it's "the" queue
echo "that's all" a#b; qmgr -c 'create queue b'
""",
    "continued lines": """
qmgr \\
  -c "create queue a \\
      enabled = true"
qmgr -c 'create queue b
set queue b priority = 2'
""",
    "here-documents": """
Q=a
qmgr <<EOF >/dev/null
# the queue's own
create queue $Q
set queue ${Q}\\
 priority = 3
EOF
qmgr <<-'END'
\tcreate queue b comment = "$Q"
\tEND
cat <<EOF | qmgr
create queue c
EOF
cat >/dev/null <<EOF
create queue never
qmgr -c "create queue it's not"
EOF
qmgr <<< "create queue d"
echo "create queue e" | qmgr
""",
    "lists": """
set -e; cd / && qmgr -c "create queue a" && qmgr -c "set queue a enabled=1; set queue a started=1" || true
{ qmgr -c "create queue b"; } 2>&1 | cat
qmgr -c "create queue c" || echo failed &&
  qmgr -c "create queue d"
""",
    "variables": """
QMGR="$(which qmgr) -c"
export Q=a N=4
Q+=b R=$Q
$QMGR "create queue $R max_running = ${N}0"
( Q=inner; qmgr -c "create queue $Q" )
Q=no qmgr -c "set queue $Q priority = "$N
""",
    "loops": """
NAMES="a b"
for q in $NAMES c{1,2}; do
  for setting in enabled=1 "max_running = 2"
  do qmgr -c "set queue $q $setting"; done
done
for n in n{08..10} $(seq 2); do qmgr -c "create node $n np=4"; done
for q in first second; do qmgr -c "create queue $q"; break; done
""",
    "functions": """
name=outer
run() { qmgr -c "$*"; }
function add {
  local name=$1
  shift
  run create queue "$name" "priority = $1"
}
unused() { qmgr -c "create queue never"; }
add a 1
add b 2
run "create queue $name"
exit 0
qmgr -c "create queue late"
""",
    "options and wrappers": """
env LANG=C qmgr -a -c"create queue a"
command qmgr -ec "create queue b"
if qmgr -c "create queue c"; then echo made; else echo "can't"; fi
[[ -n $HOME && ( a < b ) ]] && list=(a "b)" c) && echo $(( 1 << 2 )) $(echo ")")
case $HOME in /*|x) echo yes ;; (*) echo no ;; esac
""",
}


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is the reference")
@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_a_script_imports_as_what_bash_gives_qmgr(script, tmp_path):
    recorder = tmp_path / "qmgr"
    recorder.write_text(
        '#!/bin/sh\nexec >>"$HOME/dump"\n'
        'while getopts aec: option; do [ $option = c ] && printf "%s\\n" "$OPTARG" && exit; done\ncat\n'
    )
    recorder.chmod(0o755)
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "HOME": str(tmp_path)}
    subprocess.run(["bash", "-c", script], env=env, check=True, stdin=subprocess.DEVNULL)
    expected = Import(qmgr=tmp_path / "dump").result.objects
    for text in (script, script.replace("\n", "\r\n")):
        done = Import(qmgr=text)
        assert (done.result.objects, done.unsupported) == (expected, [])


@pytest.mark.parametrize(
    "call",
    [
        "sudo -u root /opt/pbs/bin/qmgr -c",
        "sudo -E PBS_SERVER=head qmgr -c",
        '"${PBS_EXEC}/bin/qmgr" -c',
        "$ qmgr -c",
    ],
)
def test_ways_to_call_qmgr(call):
    assert Import(qmgr=f"{call} 'create queue a priority=1'").spec("Queue/a")["priority"] == 1


def test_every_line_is_reported_under_its_own_number():
    script = (
        'echo "Creating \\"a\\""\nfor q in a\ndo\nqmgr <<END\nc q $q \\\n priority=1\ns q $q enabled=1\nEND\ndone\n'
    )
    report = Import(qmgr=script).report
    assert re.findall(r"(?m)^qmgr:(\d+): (translated|not needed): (.*) ->", report) == [
        ("1", "not needed", 'echo "Creating \\"a\\""'),
        ("2", "not needed", "for"),
        ("3", "not needed", "do"),
        ("4", "not needed", "qmgr <<END"),
        ("5", "translated", "create queue a"),
        ("5", "translated", "queue a priority = 1"),
        ("7", "translated", "queue a enabled = 1"),
        ("9", "not needed", "done"),
    ]


def test_a_password_stays_out_of_the_report():
    assert "export DB_PASSWORD=... ->" in Import(qmgr="export DB_PASSWORD='hush hush'\nqmgr -c 'c q a'").report


SET = 'qmgr -c "set queue a priority = 1"'
SET_TO_P = 'qmgr -c "set queue a priority = $P"'
SKIPPED = {
    "a variable from outside": SET_TO_P,
    "a command's output": 'qmgr -c "set queue a priority = `nproc`"',
    "a default for a variable": 'qmgr -c "set queue a priority = ${P:-1}"',
    "a variable set under a condition": f"P=1; [ -f x ] && P=2; {SET_TO_P}",
    "a variable that is read": f"P=1; read P; {SET_TO_P}",
    "a variable that is counted up": f"P=1; ((P++)); {SET_TO_P}",
    "a variable that another file may set": f"P=1; . ./site.conf; {SET_TO_P}",
    "an argument after unknown ones": f'f() {{ P=1$2; {SET_TO_P}; }}; f "$@"',
    "a quoted declaration": f'P=1; export "P=2"; {SET_TO_P}',
    "an array": f"P=(1 2); {SET_TO_P}",
    "if": f"if [ -f x ]; then {SET}; fi",
    "else": f"if true; then :; else {SET}; fi",
    "case": f"case $1 in big) {SET};; esac",
    "while": f"while read line; do {SET}; done < file",
    "after a test": f"grep -q x file && {SET}",
    "after a query": f"qmgr -c 'list queue a' && {SET}",
    "after a failure": f"true || {SET}",
    "a loop over a command's output": f"for n in $(cat nodes); do {SET}; done",
    "a loop over files": f"for n in *.conf; do {SET}; done",
    "a loop that may be left": f"for n in 1; do [ -f x ] && continue; {SET}; done",
    "a function that may return": f"f() {{ [ -f x ] || return; {SET}; }}; f",
    "a file": "qmgr < more.qmgr",
    "a pipe": "sed s/a/b/ file | qmgr",
    "another host": f"ssh head '{SET}'",
    "another shell": f"sudo bash <<EOF\n{SET}\nEOF",
    "a substitution": f"out=$({SET})",
    "an unknown program": '$TOOL -c "set queue a priority = 1"',
    "another command of Torque's": "qenable a",
    "a no-break space": SET.replace(" ", "\u00a0", 1),
}


@pytest.mark.parametrize("line", SKIPPED.values(), ids=SKIPPED)
def test_what_only_a_shell_could_decide_is_skipped_and_reported(line):
    done = Import(qmgr=f"qmgr -c 'create queue a'\n{line}\nqmgr -c 'set queue a started = 1'")
    assert done.spec("Queue/a") == {"enabled": False, "started": True}
    assert [setting.line for setting in done.result.report.unsupported] == [2]
    assert "qmgr:2: warning: The script's command is skipped" in done.warnings


REFUSED = {
    'echo it\'s\nqmgr -c "c q a"': "qmgr:1: a quote is not closed",
    'qmgr -c "c q a"\necho "oops': "qmgr:2: a quote is not closed",
    "qmgr <<EOF\nc q a\n EOF": 'qmgr:1: the here-document needs a line that is just "EOF"',
    "for q in a; do\nqmgr -c 'c q a'": 'qmgr:1: the shell script needs "done"',
    "qmgr -c 'c q a'\nfi": 'qmgr:2: the shell script needs a command, but has "fi"',
    "qmgr -c set server scheduling=true": "qmgr:1: expected qmgr -c and one command in quotes",
    "echo start\nqmgr < dump": "qmgr:2: the script does not hold the commands that qmgr reads here",
    "qmgr <<E\nc q a\nactive queue a\nactive queue $Q\nset queue priority=1\nE": "qmgr:5: expected the name of a queue",
    "f() { f; }; f; qmgr": "call each other too deeply",
    "qmgr " + "$(" * 99: "nests deeper than the limit of 32",
    "A=qmgr\n" + "A=$A$A\n" * 99: "over the limit of 16 MiB",
    "for a in {1..9999}; do for b in {1..9999}; do :; done; done; qmgr": "over the limit of 16 MiB",
}


@pytest.mark.parametrize(("script", "message"), REFUSED.items(), ids=range(len(REFUSED)))
def test_a_broken_or_endless_script_is_refused(script, message):
    with pytest.raises(ManifestError, match=re.escape(message)):
        Import(qmgr=script)


def test_damaged_scripts_import_or_are_refused():
    imported = 0
    for seed in range(400):
        rng = random.Random(seed)
        pieces = re.split(r"(\W)", rng.choice(list(SCRIPTS.values())))
        for _ in range(rng.randint(1, 3)):
            pieces[rng.randrange(len(pieces))] = rng.choice([*"\"'`\\$(){}<>|&;#=\n\0 ", "", "do", "$(", "<<"])
        try:
            imported += bool(Import(qmgr="".join(pieces)).result.objects)
        except ManifestError as error:
            assert re.match(r"qmgr:\d+: ", str(error)), f"seed {seed}"
    assert 40 < imported < 400
