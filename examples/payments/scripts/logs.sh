set -eu
if [ -f .staging/log ]; then tail -n "$1" .staging/log; else echo "The log is empty."; fi
