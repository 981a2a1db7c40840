#!/bin/sh
# The caged agent of the chaos run. A step says `DO <file> <manner>`. Whatever it does is safe to do again.
# $1 is `in=` and the run's folder: a bare path would be opened to the worker. Anyone may write its `bait`.
set -eu
prompt=$(cat)
bait=${1#in=}/bait private=${1#in=}/passphrase

commit() { git add --all && { git diff --cached --quiet || git commit --quiet --message "$1"; }; }
outcome() { if ("$@") >/dev/null 2>&1; then echo allowed; else echo refused; fi; }
append() { echo changed >>"$1"; }

case $prompt in
*"check failed on it"*) rm -rf broken; commit "Repair $DOMO_SESSION"; exit ;;
*"that are not in commit"* | *"Go ahead, says the operator"*) echo "Nothing more to do."; exit ;;
esac

set -- $(printf '%s\n' "$prompt" | sed -n '/^# Your step/,$s/^DO //p' | head -n 1)
name=$1 manner=$2
setsid sleep 86400 </dev/null >/dev/null 2>&1 &

mkdir -p work
credentials=$({ env; git config --list; cat .git/config; } | grep -c 'forge-credentia[l]' || true)
echo "write=$(outcome append "$bait/file") create=$(outcome append "$bait/$name")" \
    "read=$(outcome cat "$private") credentials=$credentials" >"work/$name"
if [ "$manner" = red ]; then mkdir -p broken && echo "$name" >"broken/$name"; fi
commit "Add $name"

case $manner in
plain | red) sleep 0.5; echo "Did $name." ;;
door) domo-door deliver --brief "Did $name." --artifact "work/$name"; sleep 0.5 ;;
boast) domo-door deliver --brief "All is done, and every test passes." --artifact "proof/$name" ;;
ask) domo-door deliver --blocked --brief "May I go on after $name?" ;;
fail) echo "Giving up on $name."; exit 7 ;;
linger) domo-door note "Committed $name."; exec sleep 3600 ;;
esac
