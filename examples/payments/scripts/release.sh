set -eu
. "./services/$1.conf"
mkdir -p .staging
echo "$version" >>".staging/$1"
echo "deployed $1 $version" | tee -a .staging/log
