#!/bin/bash
# Records the data of benchmarks/screens.py and seven.py: NAME.learn.jsonl, NAME.validation.jsonl
# and NAME.test.jsonl, from different seeds.
#
#   benchmarks/screens_record.sh OUT [NAME...]
#
# The names are helpdesk, miniwob, mousepad, gnome-calculator, and the apps of
# github.com/web-arena-x/webarena-infinity, for which APPS names the `apps` folder of a checkout.
# Those apps keep their state in the browser's profile, so each episode starts afresh, and their
# files need only be served. gmail and xero-invoicing are random.Random(0).sample of its 13 apps.
set -euo pipefail
out=$1
shift
(($#)) || set -- helpdesk miniwob mousepad gnome-calculator gmail xero-invoicing
mkdir -p "$out"
port=${PORT:-8321}
server=
trap '[ -z "$server" ] || kill "$server"' EXIT

record() { # FILE-STEM LEARN-EPISODES TEST-EPISODES ARGUMENT...
    nextstate record "${@:4}" --disposable --episodes "$2" --seed 0 --out "$1.learn.jsonl"
    nextstate record "${@:4}" --disposable --episodes "$3" --seed 1000 --out "$1.validation.jsonl"
    nextstate record "${@:4}" --disposable --episodes "$3" --seed 2000 --out "$1.test.jsonl"
}

record_site() { # NAME COMMAND...
    "${@:2}" >/dev/null 2>&1 &
    server=$!
    until (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do
        kill -0 "$server"
        sleep 0.2
    done
    record "$out/$1" 24 6 web --source "http://127.0.0.1:$port/" --max-turns 30
    kill "$server"
    wait "$server" || true
    server=
}

for name; do
    case $name in
    helpdesk) record_site "$name" python "$(dirname "$0")/../examples/webapp/app.py" "$port" ;;
    mousepad | gnome-calculator) record "$out/$name" 28 7 os --source "$name" --max-turns 25 ;;
    miniwob)
        mkdir -p "$out/miniwob"
        for page in $(python -c "import random, nextstate.real.web_tasks as tasks
print(*random.Random(0).sample(tasks.default_tasks(), 10))"); do
            record "$out/miniwob/$page" 8 2 web --source "$page" --max-turns 12
        done
        for part in learn validation test; do cat "$out"/miniwob/*."$part".jsonl >"$out/miniwob.$part.jsonl"; done
        ;;
    *) record_site "$name" python -m http.server "$port" --bind 127.0.0.1 --directory "$APPS/$name" ;;
    esac
done
