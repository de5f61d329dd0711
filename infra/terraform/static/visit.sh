# Usage: visit.sh hold|release. Runs on_machine.sh on one machine, as the operator.
# main.tf sets the variables.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

quoted() {
    for word; do printf "'%s' " "$(printf %s "$word" | sed "s/'/'\\\\''/g")"; done
}

# describe ALIAS ADDRESS PORT USER HOST_KEY
describe() {
    case $2$3$4 in *[!A-Za-z0-9_.:@-]*)
        echo "$4@$2 is not a user and an address." >&2
        exit 1
        ;;
    esac
    printf '%s %s\n' "$1" "$5" >>"$scratch/known_hosts"
    printf 'Host %s\nHostKeyAlias %s\nHostName %s\nPort %s\nUser %s\n' "$1" "$1" "$2" "$3" "$4"
}

{
    describe machine "$ADDRESS" "$PORT" "$LOGIN" "$HOST_KEY"
    if [ "$KIND" = host ] && [ -n "$BASTION_ADDRESS" ]; then
        echo "ProxyJump bastion"
        describe bastion "$BASTION_ADDRESS" "$BASTION_PORT" "$BASTION_USER" "$BASTION_KEY"
    fi
    cat <<CONFIG
Host *
BatchMode yes
StrictHostKeyChecking yes
UserKnownHostsFile "$scratch/known_hosts"
GlobalKnownHostsFile /dev/null
UpdateHostKeys no
ConnectTimeout 15
ServerAliveInterval 5
CONFIG
    if [ -n "$IDENTITY_FILE" ]; then
        printf 'IdentitiesOnly yes\nIdentityFile "%s"\n' "$IDENTITY_FILE"
    fi
} >"$scratch/config"

if [ "$1" = hold ]; then
    # Seconds from now, which needs no agreement between the clocks.
    seconds=$(($(date -d "$EXPIRES_AT" +%s) - $(date +%s)))
    set -- hold "$KIND" "$LEASE_ID" "$WORK_DIR" "$seconds" "$OPTIONS" "$PUBLIC_KEY"
else
    set -- release "$KIND" "$LEASE_ID" "$WORK_DIR"
fi
timeout 600 ssh -F "$scratch/config" machine "sh -s $(quoted "$@")" <"$MODULE/on_machine.sh"
