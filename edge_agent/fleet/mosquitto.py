"""The text of Mosquitto's configuration, password and ACL files."""

import hashlib
from base64 import b64encode
from collections.abc import Iterable, Mapping

from edge_agent.fleet.plan import PORT, Place, Plan
from edge_agent.fleet.rights import (
    Rights,
    all_forecasts,
    bridge_name,
    bridge_topic,
    crossing,
    to_neighbours,
)
from edge_agent.trust import orders
from hazecast.errors import HazecastError

CONFIG = "/mosquitto/config"
QUEUED_PER_STATION = 3600  # an hour at a reading a second
MESSAGE_BYTES = 256  # of payload, on average
OVERHEAD_BYTES = 750  # what else Mosquitto spends on a queued message; benchmarks/fleet.py checks
# For the largest rollout, and for forecasts and weights beside it.
OTHER_MESSAGES, OTHER_BYTES = 10_000, orders.MOST_BYTES + 32_000_000
ITERATIONS = 101  # mosquitto_passwd's own: the broker's one thread checks every login


def queued_readings(plan: Plan, subgraph: int) -> int:
    return QUEUED_PER_STATION * len(plan.stations(subgraph))


def memory_bytes(plan: Plan, place: Place) -> int:
    """Enough for every agent to be away for an hour at once."""
    readings = sum(queued_readings(plan, subgraph) for subgraph in place.subgraphs)
    return 4 * OTHER_BYTES + readings * (MESSAGE_BYTES + OVERHEAD_BYTES)


def configuration(plan: Plan, place: Place) -> bytes:
    readings = max((queued_readings(plan, each) for each in place.subgraphs), default=0)
    return _text(
        [
            f"listener {PORT}",
            f"certfile {CONFIG}/broker.crt",
            f"keyfile {CONFIG}/broker.key",
            "allow_anonymous false",
            f"password_file {CONFIG}/passwords",
            f"acl_file {CONFIG}/acl",
            "max_packet_size 1000000",
            "persistence true",
            "persistence_location /mosquitto/data/",
            "autosave_interval 60",
            "persistent_client_expiration 7d",
            f"max_queued_messages {readings + OTHER_MESSAGES}",
            f"max_queued_bytes {readings * MESSAGE_BYTES + OTHER_BYTES}",
            "# Many sensors send at QoS 0, which would not be queued for an absent agent.",
            "upgrade_outgoing_qos true",
        ]
    )


def bridge(plan: Plan, site: Place, local_password: str, hub_password: str) -> bytes:
    """What a site adds to its configuration."""
    topics, subgraph = plan.topics, site.subgraphs[0]
    name, shared = bridge_name(subgraph), crossing(plan, subgraph)
    # Any client that knew a session's id could end it.
    session = f"{name}-{hashlib.sha256(hub_password.encode()).hexdigest()[:12]}"
    # A line here cannot hold a station's id, which may have spaces. The ACLs name each one.
    outgoing = [*all_forecasts(topics), topics.status(subgraph), *to_neighbours(topics, subgraph)]
    return _text(
        [
            "connection hub",
            f"address {site.hub}:{PORT}",
            f"bridge_cafile {CONFIG}/ca.crt",
            f"remote_clientid {session}",
            f"remote_username {name}",
            f"remote_password {hub_password}",
            f"local_username {name}",
            f"local_password {local_password}",
            f"notification_topic {bridge_topic(topics, subgraph)}",
            "restart_timeout 1 30",
            *(f"topic {topic} out 1" for topic in outgoing),
            *(f"topic {topic} in 1" for topic in shared.read),
        ]
    )


def acl(accounts: Mapping[str, Rights]) -> bytes:
    lines = []
    for name, rights in accounts.items():
        lines.append(f"user {name}")
        lines += [_grant("read", topic) for topic in rights.read]
        lines += [_grant("write", topic) for topic in rights.write]
    return _text(lines)


def _grant(access: str, topic: str) -> str:
    if topic != topic.strip(" "):
        raise HazecastError(
            f"Mosquitto would drop the space around {topic!r}, and so grant another topic: "
            "rename the station."
        )
    return f"topic {access} {topic}"


def password_file(passwords: Mapping[str, str], seed: bytes) -> bytes:
    """As mosquitto_passwd writes it. Salts come from `seed`, so that a second run is the same."""
    lines = []
    for name, password in passwords.items():
        salt = hashlib.sha256(seed + name.encode()).digest()[:12]
        digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, ITERATIONS)
        lines.append(
            f"{name}:$7${ITERATIONS}${b64encode(salt).decode()}${b64encode(digest).decode()}"
        )
    return _text(lines)


def _text(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
