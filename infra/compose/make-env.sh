#!/bin/sh
# Writes the .env that docker-compose.yml needs, with new secrets.
set -eu
usage="Usage: sh $0 [TAILWATCH_URL [GRAFANA_URL]]"
checkout=$(cd "$(dirname "$0")/../.." && pwd)
file=$checkout/.env

fail() {
    echo "$1" >&2
    exit 2
}

[ $# -le 2 ] || fail "$usage"
for url in "$@"; do
    case $url in
    *[!A-Za-z0-9:/._~%\[\]-]*) fail "An address may not hold spaces, quotes or a query. $usage" ;;
    http://?* | https://?*) ;;
    *) fail "An address starts with https:// or http://. $usage" ;;
    esac
done
[ ! -e "$file" ] || fail "$file exists, and is left alone: it holds the keys to the stored data."

# Assigned one by one, so that a failure stops the script before anything is written.
random() {
    value=$(od -An -vN32 -tx1 /dev/urandom | tr -d ' \n')
    [ ${#value} -eq 64 ] && echo "$value"
}
secret_key=$(random)
metrics_token=$(random)
grafana_database=$(random)
grafana=$(random)
postgres=$(random)
redis=$(random)
encryption_key=$(head -c 32 /dev/urandom | base64 | tr '+/' '-_')
[ ${#encryption_key} -eq 44 ] || fail "Could not make a key with head and base64."

case ${1:-} in
https://*) proxies=1 ;;
*) proxies=0 ;;
esac

# Compose mounts these. Docker would make them as root, and the containers' user must enter them.
install -d -m 755 "$checkout/credentials" "$checkout/binaries"

umask 077
set -C
cat >"$file" <<END
# Keep a copy apart from your backups: their secrets cannot be read without the encryption key.
# Any other setting in docs/reference/settings.md may be added.
TAILWATCH_BASE_URL=${1:-http://localhost:8000}
TAILWATCH_GRAFANA_URL=${2:-http://localhost:3000}
TAILWATCH_TRUSTED_PROXIES=$proxies
TAILWATCH_SECRET_KEY=$secret_key
TAILWATCH_ENCRYPTION_KEY=$encryption_key
TAILWATCH_METRICS_TOKEN=$metrics_token
TAILWATCH_GRAFANA_DATABASE_PASSWORD=$grafana_database
TAILWATCH_COMPOSE_GRAFANA_PASSWORD=$grafana
TAILWATCH_COMPOSE_POSTGRES_PASSWORD=$postgres
TAILWATCH_COMPOSE_REDIS_PASSWORD=$redis
END
echo "Wrote $file. Next: docker compose up --build --detach --wait"
