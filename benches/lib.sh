# shellcheck shell=bash
# What the benchmarks share: servers with private stores, and medians.
#
# HITMETER       the binary to measure (default: a release build of this checkout)
# RELEASE_0_1_0  the binary of that release, to compare with (default: a build from the history)
# RELEASE_0_2_0  the same for release 0.2.0
# ROUNDS         how many times each side of a comparison is measured (default: 3)
# TMPDIR         where the data folders go
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

rounds=${ROUNDS:-3}
export HITMETER_ADMIN_KEY=key-for-benchmarks
unset DATABASE_URL REDIS_URL

need() {
    local program
    for program in "$@"; do
        command -v "$program" >/dev/null || fail "install $program first"
    done
}

fail() {
    echo "$1" >&2
    exit 1
}

if [[ -z ${HITMETER:-} ]]; then
    cargo build --release --locked
    HITMETER=${CARGO_TARGET_DIR:-target}/release/hitmeter
fi
work=$(mktemp -d)
chmod 711 "$work" # under root, Postgres runs as another user
trap 'stop_both; kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"' EXIT

# Two servers can run at once: `ours`, and `earlier`, which is $release. `use` selects the server that the functions
# below act on.
release=0.2.0
declare -A urls pids
use() {
    side=$1 url=${urls[$1]:-} hitmeter_pid=${pids[$1]:-} data=$work/$1
}
use ours

# Starts on empty stores, with any flags given. Sets $url and $hitmeter_pid.
start_hitmeter() {
    stop_hitmeter
    rm -rf "$data"
    start_again "$@"
}

start_again() {
    local binary=$HITMETER
    [[ $side == ours ]] || binary=$(scripts/release "$release")
    : >"$work/greeting"
    "$binary" serve --listen 127.0.0.1:0 --data-dir "$data" --log warn "$@" >"$work/greeting" &
    pids[$side]=$!
    until urls[$side]=$(grep -om1 'http://[0-9.:]*' "$work/greeting"); do
        kill -0 "${pids[$side]}"
        sleep 0.01
    done
    use "$side"
}

stop_hitmeter() {
    [[ $hitmeter_pid ]] || return 0
    kill "$hitmeter_pid"
    wait "$hitmeter_pid"
    pids[$side]=
    use "$side"
}

stop_both() {
    on_both stop_hitmeter
}

# Runs a command for each server, and leaves `ours` selected.
on_both() {
    use earlier
    "$@"
    use ours
    "$@"
}

redis() {
    redis-cli -s "$data/stores/redis/redis.sock" "$@"
}

sql() {
    psql --host "$data/stores/postgres" --username hitmeter --dbname postgres -AtqX -v ON_ERROR_STOP=1 "$@"
}

api() {
    curl --silent --show-error --fail-with-body --header "Authorization: Bearer $HITMETER_ADMIN_KEY" "${@:2}" "$url$1"
}

# Sends the JSON Lines on standard input in batches of 10,000, all of which must be counted.
send_lines() {
    split --lines 10000 --filter "curl -sS -H 'Authorization: Bearer $HITMETER_ADMIN_KEY' -H Expect: \
        -H 'Content-Type: application/x-ndjson' --data-binary @- '$url$1'" |
        jq --exit-status --slurp 'all(.counted > 0 and .queued + .bot + .late + (.rejected | length) == 0)' >/dev/null ||
        fail "not every event was counted"
}

# Runs job $1, and prints how many seconds it took.
run_job() {
    api "/admin/jobs/$1/run" --request POST | jq --exit-status 'select(.status == "ok").duration_ms / 1000'
}

# Posts to path $1 in the background, pausing $2 seconds between requests, until `stop_beacons`.
start_beacons() {
    rm -f "$work/stop"
    while [[ ! -e $work/stop ]]; do
        api "$1" --data '' --output /dev/null --write-out '%{http_code} %{time_total}\n'
        sleep "$2"
    done >>"$work/beacons" &
    beacons_pid=$!
}

stop_beacons() {
    touch "$work/stop"
    wait "$beacons_pid"
    ! grep -qv '^200' "$work/beacons" || fail "a beacon was not counted at once"
}

# Prints the slowest beacon's time in seconds.
slowest_beacon() {
    cut -d' ' -f2 "$work/beacons" | largest -
}

# Requests path $1 21 times, and prints the median seconds from the request's first byte to the answer's last.
answer_seconds() {
    for _ in {1..21}; do
        api "$1" --output /dev/null --write-out '%{time_pretransfer} %{time_total}\n'
    done | awk '{ print $2 - $1 }' | median -
}

seconds_of() {
    local started=$EPOCHREALTIME
    "$@" >/dev/null
    calculate "$EPOCHREALTIME - $started"
}

# Runs a command, and appends its seconds and its peak KiB to files named after the first argument.
time_into() {
    local seconds kib
    /usr/bin/time --format '%e %M' --output "$work/measured" "${@:2}" || return
    read -r seconds kib <"$work/measured"
    echo "$seconds" >>"$work/$1.seconds"
    echo "$kib" >>"$work/$1.kib"
}

peak_mib() {
    awk '/VmHWM/ { printf "%.0f\n", $2 / 1024 }' "/proc/$hitmeter_pid/status"
}

cpu_ticks() {
    awk '{ print $14 + $15 }' "/proc/$hitmeter_pid/stat"
}

# Prints the percentage of one core that hitmeter uses over the next $1 seconds.
cpu_percent() {
    local before
    before=$(cpu_ticks)
    sleep "$1"
    calculate "100 * ($(cpu_ticks) - $before) / $(getconf CLK_TCK) / $1"
}

# Prints the median of the numbers in a file; - is standard input.
median() {
    sort -g "$1" | awk '{ values[NR] = $1 } END { print values[int((NR + 1) / 2)] }'
}

largest() {
    sort -g "$1" | tail -1
}

calculate() {
    awk "BEGIN { printf \"%.6f\\n\", $1 }"
}

# Prints the round numbers, for `for round in $(each_round)`.
each_round() {
    seq "$rounds"
}
