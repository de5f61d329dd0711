# Usage: lab.sh up|keep|down FOLDER. main.tf sets the variables that `up` reads.
#
# The bridge is in the bastion's namespace and no namespace has a default route. The machine's own
# network gains only a listener on loopback, which hands each connection to an sshd in the bastion.
set -eu
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
lab=$2
prefix=tailwatch-${lab##*/}

fail() {
    echo "$*" >&2
    exit 1
}

namespaces() {
    for path in /run/netns/"$prefix"-*; do
        if [ -e "$path" ]; then echo "${path##*/}"; fi
    done
}

processes() {
    for namespace in $(namespaces); do ip netns pids "$namespace"; done
}

stop() {
    # The command line tells the keeper from a later process with its pid.
    keeper=$(cat "$lab/keeper.pid" 2>/dev/null) || keeper=$$
    if [ "$keeper" != $$ ] && grep -qsF "$lab" "/proc/$keeper/cmdline"; then
        kill -KILL "-$keeper" || true
    fi
    # SIGTERM first, which lets a supervisor remove its cgroups.
    kill -TERM $(processes) 2>/dev/null || true
    tries=0
    while left=$(processes) && [ -n "$left" ]; do
        tries=$((tries + 1))
        [ $tries -lt 600 ] || fail "These processes outlived SIGKILL:" $left
        [ $tries -lt 40 ] || kill -KILL $left 2>/dev/null || true
        sleep 0.05
    done
    for namespace in $(namespaces); do ip netns delete "$namespace"; done
}

down() {
    stop
    rm -rf --one-file-system "$lab"
}

# add_host NAME ADDRESS SSHD_SETTING
add_host() {
    home=$lab/$1
    ip netns add "$prefix-$1"
    ip -n "$prefix-$1" link set lo up
    mkdir -p "$home/.ssh"
    printf '%s\n' "$PUBLIC_KEY" >"$home/.ssh/authorized_keys"
    cat >"$home/sshd_config" <<CONFIG
ListenAddress $2
HostKey $lab/host_key
PidFile $home/sshd.pid
AuthorizedKeysFile $home/.ssh/authorized_keys
AuthenticationMethods publickey
PermitRootLogin prohibit-password
PermitUserRC no
StrictModes no
SetEnv HOME=$home
$3
CONFIG
}

await() {
    tries=0
    until "$@"; do
        tries=$((tries + 1))
        [ $tries -lt 400 ] || fail "The lab did not start: $(cat "$lab"/*.log)"
        sleep 0.05
    done
}

# relay NAME PORT: accept in the host's namespace, and connect from the machine's.
relay() {
    outside="nsenter --net=/proc/self/fd/8 socat - TCP4\\:127.0.0.1\\:$2\\,nodelay"
    env -i PATH="$PATH" ip netns exec "$prefix-$1" setsid \
        socat "TCP4-LISTEN:$2,bind=127.0.0.1,reuseaddr,nodelay,backlog=512,fork" "EXEC:$outside,nofork" \
        8<"/proc/$$/ns/net" </dev/null >>"$lab/relay.log" 2>&1 &
}

bastion_listens() {
    grep -qs 'listening on' "$lab/bastion.log"
}

up() {
    [ "$(id -u)" = 0 ] || fail "The lab fleet makes network namespaces, which needs root."
    for need in ip:iproute2 sshd:openssh-server socat:socat; do
        command -v "${need%:*}" >/dev/null || fail "The lab fleet needs ${need%:*}: install ${need#*:}."
    done
    seconds=$(($(date -d "$EXPIRES_AT" +%s) - $(date +%s)))
    [ $seconds -gt 0 ] || fail "The lease expired at $EXPIRES_AT."
    stop
    mkdir -p /run/sshd

    bastion=$prefix-bastion
    add_host bastion "$SUBNET.1" "AllowTcpForwarding local"
    ip -n "$bastion" link add name switch up type bridge
    ip -n "$bastion" address add "$SUBNET.1/24" dev switch
    number=1
    for name in $NAMES; do
        number=$((number + 1))
        add_host "$name" "$SUBNET.$number" "DisableForwarding yes"
        ip -n "$bastion" link add name "$name" master switch up type veth peer name eth0 netns "$prefix-$name"
        ip -n "$prefix-$name" address add "$SUBNET.$number/24" dev eth0
        ip -n "$prefix-$name" link set eth0 up
        # The cleared environment keeps Terraform's credentials out of the daemons.
        env -i "$(command -v ip)" netns exec "$prefix-$name" "$(command -v sshd)" \
            -f "$lab/$name/sshd_config" -E "$lab/$name.log"
        for port in $LOOPBACK_PORTS; do relay "$name" "$port"; done
    done

    # The module's folder may be gone by the time that the lease expires.
    cp "$0" "$lab/lab.sh"
    cd /
    : >"$lab/bastion.log"
    env -i setsid sh "$lab/lab.sh" keep "$lab" "$seconds" "$BASTION_ADDRESS" "$BASTION_PORT" \
        </dev/null >>"$lab/bastion.log" 2>&1 &
    await bastion_listens
    for name in $NAMES; do await test -s "$lab/$name/sshd.pid"; done
}

# keep SECONDS ADDRESS PORT: be the bastion's door until the lease expires, then take the lab down.
keep() {
    echo $$ >"$lab/keeper.pid"
    sshd="$(command -v sshd) -i -f $lab/bastion/sshd_config -E $lab/bastion.log"
    status=0
    timeout --foreground "$1" socat -d -d "TCP4-LISTEN:$3,bind=$2,reuseaddr,nodelay,fork" \
        "EXEC:ip netns exec $prefix-bastion $sshd,nofork" || status=$?
    if [ $status = 124 ]; then down; fi
}

case $1 in
up) up ;;
keep) keep "$3" "$4" "$5" ;;
down) down ;;
esac
