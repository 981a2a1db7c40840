#!/bin/sh
# The project's check. Nothing lands unless it exits 0.
expect() {
    wanted=$1
    shift
    got=$(sh greet.sh "$@")
    [ "$got" = "$wanted" ] || { echo "FAILED: greet.sh $*: wanted '$wanted', got '$got'"; exit 1; }
    echo "ok: $wanted"
}

expect "Hello, world!"
expect "Hello, butler!" butler
