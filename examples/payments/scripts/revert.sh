set -eu
if [ ! -s ".staging/$1" ]; then
    echo "$1 has no release to roll back" >&2
    exit 1
fi
sed '$d' ".staging/$1" >".staging/$1.new"
mv ".staging/$1.new" ".staging/$1"
echo "rolled back $1" | tee -a .staging/log
