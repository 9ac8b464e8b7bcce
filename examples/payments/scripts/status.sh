set -eu
if [ -s ".staging/$1" ]; then
    echo "$1: $(tail -n 1 ".staging/$1") is deployed"
else
    echo "$1: nothing is deployed"
fi
