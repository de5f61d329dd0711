"""Where a target that never became ready does listen, and what to change."""

import struct
from ipaddress import IPv4Address, IPv6Address, ip_address

from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.measuring.targets.ports import Listener

# Prints the local address of each listening socket (state 0A) that is on the port $2, or that is
# held by one of the target's processes. Those are the ones with its PORT in their environment.
_SOCKETS = """
held=$(grep -lsxz "PORT=$1" /proc/[0-9]*/environ | sed 's/environ$/fd/' | xargs -r ls -l 2>&1 || :)
grep -hs ' 0A ' /proc/net/tcp /proc/net/tcp6 | while read -r _ local _ _ _ _ _ _ _ inode _; do
  case "$held$local" in *"socket:[$inode]"* | *":$2") echo "$local" ;; esac
done
"""


def listening_advice(listener: Listener, port: int, variable: str) -> str:
    """Text without a final full stop. It is empty if the place is right, or is not known."""
    try:
        rows = listener.host.shell("sockets", _SOCKETS, str(listener.ports[None]), f"{port:04X}")
        sockets = sorted(set(map(_parse, rows.split())), key=str)
    except (HostError, ValueError, struct.error):
        return ""
    if not sockets:
        return "Nothing listens on that port. If it starts slowly, raise its ready_timeout"
    on_port = [address for address, number in sockets if number == port]
    if any(each.is_unspecified or str(each) == listener.address for each in on_port):
        return ""
    found = ", ".join(f"[{a}]:{n}" if a.version == 6 else f"{a}:{n}" for a, n in sockets)
    if on_port:
        wanted, change = f"$HOST is {listener.address}", "on $HOST, or on 0.0.0.0"
    else:
        wanted, change = f"{variable} is {port}", f"on the port in {variable}"
    return f"It listens on {found}, but {wanted}. Make it listen {change}"


def _parse(local: str) -> tuple[IPv4Address | IPv6Address, int]:
    """The kernel prints an address as 32-bit words in hex, little-endian on the hosts we run on."""
    digits, port = local.split(":")
    words = struct.iter_unpack("<I", bytes.fromhex(digits))
    address = ip_address(b"".join(struct.pack(">I", *word) for word in words))
    return getattr(address, "ipv4_mapped", None) or address, int(port, 16)
