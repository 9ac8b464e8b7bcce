set -eu
. "./services/$1.conf"
if [ "$fee_percent" -lt 0 ] || [ "$fee_percent" -gt 100 ]; then
    echo "FAIL $1: a fee of $fee_percent% is not a share of the amount" >&2
    exit 1
fi
echo "ok $1: the fee is within the amount"
