#!/bin/sh
# A script that stands in for a coding agent. It is no model: it knows a few steps by their first words, and answers
# any other by saying so. With --careless it leaves out the documents, so that the review has something to refuse.
set -eu
echo "[scripted agent, not a model]"

# The step is the first fenced block under the prompt's "Your step" heading.
prompt=$(cat)
step=$(printf '%s\n' "$prompt" | awk '
    fence != "" && $0 == fence { fence = ""; wanted = 0; next }
    fence != "" { if (wanted) print; next }
    /^```/ { fence = $0; sub(/[^`].*/, "", fence) }
    /^# Your step$/ { wanted = 1 }')
queue=$(git branch --show-current | tr -cd 0-9)

write_documents() {
    for document in "plan:Keep the greeter one shell script." "roadmap:Greet in Italian."; do
        if [ -z "$(domo-door read "${document%%:*}" 2> /dev/null)" ]; then
            echo "${document#*:}" | domo-door write "${document%%:*}"
        fi
    done
    progress=$(domo-door read progress 2> /dev/null) || progress="# Progress"
    printf '%s\n- Queue %s: %s\n' "$progress" "$queue" "$brief" | domo-door write progress
}

commit() {
    git add "$1"
    git commit --quiet --message "$2"
}

careless=${1:-}
set --
case $step in
"Add a --bye option"*)
    if grep -q -e --bye greet.sh; then
        brief="greet.sh takes --bye already, so check.sh got one more test of it."
        echo "expect \"Goodbye, guest $queue!\" --bye \"guest $queue\"" >> check.sh
    else
        brief="greet.sh takes --bye, and check.sh tests it."
        cat > greet.sh <<'END'
#!/bin/sh
word=Hello
if [ "${1:-}" = --bye ]; then
    word=Goodbye
    shift
fi
echo "$word, ${1:-world}!"
END
        echo 'expect "Goodbye, butler!" --bye butler' >> check.sh
    fi
    echo "Adding --bye to greet.sh, and a test to check.sh."
    sh check.sh
    commit . "Say goodbye with --bye, and test it"
    set -- --artifact greet.sh
    ;;
"Describe --bye"*)
    brief="The README describes --bye."
    echo "Describing --bye in the README."
    if ! grep -q -e --bye README.md; then
        echo 'With `--bye` before the name, it says goodbye.' >> README.md
        commit README.md "Describe --bye"
    fi
    set -- --artifact README.md
    ;;
"The operator has read your diff"*)
    brief="I am a scripted agent, so I cannot act on your comments. I copied them into COMMENTS.md."
    echo "Copying the comments into COMMENTS.md."
    printf '%s\n' "$step" | sed '1,2d;$d' >> COMMENTS.md
    commit COMMENTS.md "Keep the operator's comments"
    set -- --artifact COMMENTS.md
    ;;
"The review refused"* | "Read this repository"*)
    brief="Wrote the documents that were missing. I am a scripted agent, so their text is fixed."
    careless=
    ;;
"Your work cannot land"*)
    brief="This work cannot land, and I am a scripted agent, which cannot mend it. Cancel the queue, or hand it on."
    set -- --blocked
    ;;
*)
    brief="I am a scripted agent, not a model, so I cannot do or answer that. I changed no file."
    ;;
esac

case $prompt in *"The operator has also written to you."*)
    brief="$brief I got your message, but a scripted agent cannot follow it."
esac
[ -n "$careless" ] || write_documents
domo-door deliver --brief "$brief" "$@"
