# Usage: hold    host|bastion LEASE WORK_DIR SECONDS KEY_OPTIONS PUBLIC_KEY
#        release host|bastion LEASE WORK_DIR
#
# ~/.tailwatch/holder names the lease that has this machine, so that other fleets and other
# installations are kept out too. A bastion serves any number of leases.
set -eu
action=$1 kind=$2 lease=$3 work_dir=$4
keys=.ssh/authorized_keys
holder_file=.tailwatch/holder

# set_key LEASE [LINE]: replace the lease's line, leaving every other as it is.
set_key() {
    [ -e $keys ] || : >$keys
    file=$(readlink -f $keys)
    cp -p "$file" "$file.tailwatch"
    { grep -av " tailwatch-lease-$1\$" "$file" || [ $? = 1 ]; } >"$file.tailwatch"
    if [ $# = 2 ]; then printf '%s tailwatch-lease-%s\n' "$2" "$1" >>"$file.tailwatch"; fi
    mv "$file.tailwatch" "$file"
}

# evict LEASE WORK_DIR
evict() {
    set_key "$1"
    for marker in "$2"/*/bin/*/complete; do
        [ -e "$marker" ] || continue
        # A setup that used sudo may have left root's files.
        "${marker%/*}/tailwatch-agent" clean --dir "${marker%/bin/*}" ||
            sudo -n "${marker%/*}/tailwatch-agent" clean --dir "${marker%/bin/*}"
    done
    if [ "$kind" = host ]; then rm -rf -- "$2"; fi
}

main() {
    cd
    umask 077
    mkdir -p .ssh .tailwatch
    exec 9>.tailwatch/lock
    flock 9
    holder= until=0 holder_dir=
    if [ "$kind" = host ] && [ -s $holder_file ]; then
        read -r format holder until holder_dir <$holder_file
        [ "$format" = 1 ] || { echo "$holder_file is of an unknown format." >&2 && exit 1; }
    fi

    if [ "$action" = release ]; then
        evict "$lease" "$work_dir"
        if [ "$holder" = "$lease" ]; then rm $holder_file; fi
        return
    fi

    now=$(date +%s)
    if [ -n "$holder" ] && [ "$holder" != "$lease" ]; then
        if [ "$now" -lt "$until" ]; then
            echo "$(uname -n) is held by lease $holder until $(date -u -d "@$until")." >&2
            exit 1
        fi
        evict "$holder" "$holder_dir"
    fi
    until=$((now + $5))
    if [ "$kind" = host ]; then echo "1 $lease $until $work_dir" >$holder_file; fi
    # sshd reads this in the machine's own time zone.
    set_key "$lease" "$6,expiry-time=\"$(unset TZ && date -d "@$until" +%Y%m%d%H%M%S)\" $7"
}

# The script comes on standard input, which nothing that it runs may read.
main "$@" </dev/null
