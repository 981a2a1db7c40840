#!/bin/sh
# A script that stands in for a coding agent. It is no model: whatever the prompt says, it makes the next of three
# fixed moves. It leaves the documents for last on purpose, so that the review has something to refuse.
set -eu
cat > /dev/null
echo "[scripted agent, not a model]"

if ! grep -q -e --bye greet.sh; then
    echo "Adding --bye to greet.sh, and a test to check.sh."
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
    sh check.sh
    git commit --quiet --all --message "Add --bye"
    domo-door deliver --brief "greet.sh takes --bye, and check.sh tests it." --artifact greet.sh
elif ! grep -q -e --bye README.md; then
    echo "Describing --bye in the README, and skipping the documents."
    echo 'With `--bye` before the name, it says goodbye.' >> README.md
    git commit --quiet --all --message "Describe --bye"
    domo-door deliver --brief "The README describes --bye." --artifact README.md
else
    echo "Writing the documents that the review asked for."
    for document in "plan:Keep the greeter one shell script." "roadmap:Greet in Italian." "progress:--bye is done."; do
        # The door refuses a write over a version that was not read. A new document cannot be read.
        domo-door read "${document%%:*}" > /dev/null 2>&1 || true
        echo "${document#*:}" | domo-door write "${document%%:*}"
    done
    domo-door deliver --brief "Wrote the plan, the roadmap and the progress."
fi
