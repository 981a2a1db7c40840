#!/bin/sh
# A script that stands in for both of Agora's agents in `domo demo --agora`. It is no model, and knows one task: to greet
# several people. Its plans are fixed text, and share a mistake. As a reviewer it does compare the code with the plan,
# and as an auditor it does run the code. Its argument, `a` or `b`, picks its words.
set -eu
prompt=$(cat)

either() { if [ "$part" = a ]; then printf '%s' "$1"; else printf '%s' "$2"; fi; }
part=$1

# The id in the prompt's first heading `### $1 finding ID`.
finding_of() { printf '%s\n' "$prompt" | sed -n "s/^### $1 finding \([0-9A-Z-]*\).*/\1/p" | head -n 1; }

report() {
    line=$(grep -n '^for ' greet.sh | cut -d: -f1)
    printf '{"findings": [{"file": "greet.sh", "first_line": %s, "last_line": %s, ' "${line:-1}" "${line:-1}"
    printf '"severity": "%s", "claim": "%s", "evidence": "%s"}]}\n' "$1" "$2" "$3"
}

write_loop() {
    printf '#!/bin/sh\nword=Hello\nfor name in %s; do\n    echo "$word, $name!"\ndone\n' "$1" > greet.sh
}

case $(printf '%s\n' "$prompt" | sed -n 's/^# Agora: //p' | head -n 1) in
triage)
    echo '{"pipeline": "standard", "reason": "It changes how every argument is read, which is worth a plan and an audit."}'
    ;;
plan)
    either '1. In `greet.sh`, loop over `${*:-world}`, so that no argument still greets the world.
2. Print one greeting in each pass.' '1. Replace the one `echo` with a `for` loop over `$*`.
2. Add a test of two names to `check.sh`.'
    ;;
critique)
    either 'The loop is right. With no argument it prints nothing, and it must still greet the world.' \
        'The loop is right. It adds no test, so the check would not notice if it broke.'
    ;;
merge)
    echo '1. In `greet.sh`, loop over `${*:-world}`, and print one greeting in each pass.
2. Add a test of two names to `check.sh`.'
    ;;
ratify)
    echo '{"ratify": true, "objections": []}'
    ;;
implement)
    write_loop '${*:-world}'
    echo 'expect "$(printf "Hello, Ada!\nHello, Grace!")" Ada Grace' >> check.sh
    git commit --quiet --all --message "Greet each name"
    echo "greet.sh loops over its arguments, as planned, and check.sh tests two names."
    ;;
review)
    if grep -q '^for name in .*:-world' greet.sh && grep -q 'Ada Grace' check.sh; then
        echo '{"findings": []}'
    else
        report high "The change is not the planned one." "The loop or its test is missing."
    fi
    ;;
audit)
    name=$(either "Ada Lovelace" "Grace Hopper")
    got=$(sh greet.sh "$name" | paste -s -d ' ')
    if [ "$got" = "Hello, $name!" ]; then
        echo '{"findings": []}'
    else
        report high "$(either 'A name with a space is greeted as two people.' 'The unquoted `$*` splits each name into words.')" \
            "\`sh greet.sh '$name'\` prints \`$got\`"
    fi
    ;;
cross-review)
    printf '{"responses": [{"finding": "%s", "stance": "link", "own": "%s", "reason": "%s"}]}\n' \
        "$(finding_of Their)" "$(finding_of Your)" "$(either 'That is the cause of what I saw.' 'The same defect, with another name.')"
    ;;
fix)
    write_loop '"${@:-world}"'
    echo 'expect "Hello, Ada Lovelace!" "Ada Lovelace"' >> check.sh
    git commit --quiet --all --message "Keep a name with spaces whole"
    echo "The loop quotes its arguments, and check.sh tests a name with a space."
    ;;
*)
    echo "I am a scripted agent, not a model, so I cannot do that."
    ;;
esac
