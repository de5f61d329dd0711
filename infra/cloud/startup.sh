# shellcheck shell=bash
# Runs as root when a VM starts, below the settings that shared.tf puts first.
# It needs systemd, apt, sudo and an sshd that reads /etc/ssh/sshd_config.d.
set -euo pipefail
umask 022

# A service that waits, since a timer does not fire for a time that passed before it was set.
power_off_at_expiry() {
    cat >/usr/local/sbin/tailwatch-expire <<END
#!/bin/sh
left=\$(($(date --date="$EXPIRES_AT" +%s) - \$(date +%s)))
[ "\$left" -le 0 ] || sleep "\$left"
exec systemctl poweroff --force
END
    chmod 755 /usr/local/sbin/tailwatch-expire
    cat >/etc/systemd/system/tailwatch-expire.service <<END
[Unit]
Description=Power off when the lease expires

[Service]
ExecStart=/usr/local/sbin/tailwatch-expire
Restart=always
RestartSec=10
OOMScoreAdjust=-1000

[Install]
WantedBy=multi-user.target
END
    systemctl daemon-reload
    systemctl enable tailwatch-expire.service
    systemctl start --no-block tailwatch-expire.service
}

# These would wake up in the middle of a trial, or hold apt's lock during a spec's setup.
stop_background_work() {
    for unit in {apt-daily,apt-daily-upgrade,dpkg-db-backup,e2scrub_all,fstrim,logrotate,man-db}.timer \
        {cron,google-osconfig-agent,irqbalance,unattended-upgrades}.service; do
        systemctl mask --now "$unit" 2>/dev/null || true
    done
}

# The worker waits ten minutes for a new VM, and apt gets three of them.
apt_in_time() {
    [ "$SECONDS" -lt 180 ] && DEBIAN_FRONTEND=noninteractive timeout $((181 - SECONDS)) \
        apt-get -qq -o DPkg::Lock::Timeout=60 -o Acquire::Retries=3 "$@"
}

# If this fails the VM still opens: a build that lacks its compiler says more than a timeout.
install_packages() {
    # Rootless Podman needs these from the first login on, which is before a spec's setup.
    local wanted="$PACKAGES dbus-user-session uidmap" recommends=--no-install-recommends
    # Debian's engines only recommend parts that they need here, such as the docker command.
    case " $PACKAGES " in *" docker.io "* | *" podman "*) recommends=--install-recommends ;; esac
    for pause in 0 1 2; do
        sleep "$pause"
        # shellcheck disable=SC2086
        apt_in_time update && apt_in_time install -y $recommends $wanted && return
    done
    echo "tailwatch: could not install: $PACKAGES" >&2
}

# Which of these settings a VM has depends on its type and kernel.
set_if_present() {
    local value=$1 file
    shift
    for file in "$@"; do
        [ ! -e "$file" ] || echo "$value" >"$file" || echo "tailwatch: could not set $file" >&2
    done
}

steady_the_cpus() {
    local cpus=/sys/devices/system/cpu state
    set_if_present performance "$cpus"/cpu*/cpufreq/scaling_governor
    # Idle states that take over 10 µs to leave would add that to a request.
    for state in "$cpus"/cpu*/cpuidle/state*; do
        if [ -e "$state/latency" ] && [ "$(cat "$state/latency")" -gt 10 ]; then
            set_if_present 1 "$state/disable"
        fi
    done
    [ "$SMT" = on ] || set_if_present off "$cpus/smt/control"
    set_if_present madvise /sys/kernel/mm/transparent_hugepage/{enabled,defrag}
    swapoff --all || true
}

tune_the_kernel() {
    cat >/etc/sysctl.d/99-tailwatch.conf <<END
# Less periodic work.
kernel.nmi_watchdog = 0
kernel.numa_balancing = 0
vm.stat_interval = 60
# Room for many connections. Ports below 10240 stay free for servers.
net.core.netdev_max_backlog = 65535
net.core.somaxconn = 65535
net.ipv4.ip_local_port_range = 10240 65535
net.ipv4.tcp_max_syn_backlog = 65535
net.ipv4.tcp_tw_reuse = 1
# A side that rested keeps its congestion window.
net.ipv4.tcp_slow_start_after_idle = 0
# Profiling without root.
kernel.kptr_restrict = 0
kernel.perf_event_paranoid = 1
END
    sysctl --quiet --ignore --load=/etc/sysctl.d/99-tailwatch.conf || true
    echo "$LOGIN - nofile 1048576" >/etc/security/limits.d/99-tailwatch.conf
}

add_user() {
    # "*" matches no password. The default, "!", would lock the account against keys too.
    id "$LOGIN" >/dev/null 2>&1 || useradd --create-home --shell /bin/bash --password '*' "$LOGIN"
    echo "$LOGIN ALL=(ALL) NOPASSWD: ALL" | install -m 440 /dev/stdin /etc/sudoers.d/tailwatch
    install -d -o "$LOGIN" -g "$LOGIN" -m 700 "$(dirname "$WORK_DIR")" "$WORK_DIR"
}

# A login takes its groups and cgroup controllers as it begins, so this cannot wait for an engine.
allow_containers() {
    groupadd --force --system docker
    usermod --append --groups docker "$LOGIN"
    # Rootless Podman needs cpuset to pin a target, and systemd does not delegate it by default.
    install -D -m 644 /dev/stdin /etc/systemd/system/user@.service.d/tailwatch.conf <<END
[Service]
Delegate=cpu cpuset io memory pids
END
    # The user's systemd then outlives each connection, as a pull must.
    install -D -m 644 /dev/null "/var/lib/systemd/linger/$LOGIN"
    systemctl daemon-reload
}

# The keys have paths of their own, since the clouds' agents rewrite the usual ones.
open_ssh() {
    base64 --decode <<<"$HOST_KEY" | install -m 600 /dev/stdin /etc/ssh/tailwatch_host_key
    base64 --decode <<<"$CLIENT_KEY" >/etc/ssh/tailwatch_authorized_keys
    cat >/etc/ssh/sshd_config.d/00-tailwatch.conf <<END
HostKey /etc/ssh/tailwatch_host_key
AuthorizedKeysFile /etc/ssh/tailwatch_authorized_keys
AllowUsers $LOGIN
AuthenticationMethods publickey
AllowTcpForwarding local
MaxStartups 100
END
    systemctl restart ssh.service
}

# First, so that a VM whose start-up fails still dies.
power_off_at_expiry
stop_background_work
[ -z "$PACKAGES" ] || install_packages
steady_the_cpus
tune_the_kernel
add_user
allow_containers
# Last, since accepting the lease's key is the sign that a host is ready.
open_ssh
