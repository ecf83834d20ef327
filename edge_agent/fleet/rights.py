"""Who may read and write which topics."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from edge_agent.fleet.plan import Place, Plan
from edge_agent.messages.routes import Routes
from edge_agent.serving.outlets import Outlets
from edge_agent.settings import Settings
from edge_agent.trust.keys import OPERATOR, agent_name
from hazecast.errors import HazecastError
from hazecast.mqtt import Topics


class Rights(NamedTuple):
    read: Sequence[str] = ()
    write: Sequence[str] = ()


def sensor_name(station: str) -> str:
    return f"sensor-{quote(station, safe='')}"


def bridge_name(subgraph: int) -> str:
    return f"bridge-{subgraph}"


def bridge_topic(topics: Topics, subgraph: int) -> str:
    """Holds 1 while a site's bridge is up, and 0 otherwise."""
    return f"{topics.prefix}/bridges/{subgraph}"


def services(plan: Plan, place: Place) -> dict[str, Rights]:
    """The accounts of a place's broker, other than the sensors'."""
    topics = plan.topics
    results = [*all_forecasts(topics), topics.all_statuses, f"{topics.prefix}/bridges/+"]
    results += [f"{Settings.discovery_prefix}/#"] if plan.home_assistant else []
    bundles = f"{topics.bundles}/#"
    accounts = {
        OPERATOR: Rights([*results, bundles], [bundles, f"{topics.prefix}/weather/+"]),
        "viewer": Rights(read=results),
    }
    relayed = {f"{topics.prefix}/readings/+"}
    for subgraph in place.subgraphs:
        shared, stations = crossing(plan, subgraph), plan.stations(subgraph)
        devices = _device_topics(plan, subgraph)
        relayed |= devices.keys()
        own = [*map(topics.reading, stations), *devices, *map(topics.weather, stations)]
        own.append(f"{topics.areas(subgraph)}/+")  # it reads back what it has sent
        written = [*shared.write, *_discovery(plan, subgraph)]
        accounts[agent_name(subgraph)] = Rights([*own, *shared.read], written)
        if place.hub:
            # Mosquitto hands out a retained message only if its sender may still write it.
            accounts[bridge_name(subgraph)] = Rights(shared.write, shared.read)
    if place.subgraphs:
        accounts["gateway"] = Rights(write=sorted(relayed))
    for subgraph in (site.subgraphs[0] for site in place.sites):
        shared = crossing(plan, subgraph)
        written = [*shared.write, bridge_topic(topics, subgraph)]
        accounts[bridge_name(subgraph)] = Rights(shared.read, written)
    return accounts


def sensors(plan: Plan, place: Place) -> dict[str, Rights]:
    """By station."""
    rights: dict[str, Rights] = {}
    for subgraph in place.subgraphs:
        own = {station: [plan.topics.reading(station)] for station in plan.stations(subgraph)}
        for topic, station in _device_topics(plan, subgraph).items():
            if station is not None:
                own[station].append(topic)
        rights |= {station: Rights(write=topics) for station, topics in own.items()}
    return rights


def crossing(plan: Plan, subgraph: int) -> Rights:
    """What an agent exchanges with the rest of the fleet. None of it holds a reading.

    Area means have their rights even without areas: a bundle that brings some needs no new ones.
    """
    topics, stations = plan.topics, plan.stations(subgraph)
    heard = [each for other in plan.neighbours(subgraph) for each in to_neighbours(topics, other)]
    forecasts = [*map(topics.forecast, stations), *map(topics.rows, stations)]
    return Rights(
        read=[*heard, f"{topics.bundles}/#"],
        write=[*forecasts, topics.status(subgraph), *to_neighbours(topics, subgraph)],
    )


def to_neighbours(topics: Topics, subgraph: int) -> list[str]:
    return [f"{topics.weights(subgraph)}/#", f"{topics.areas(subgraph)}/+"]


def all_forecasts(topics: Topics) -> list[str]:
    return [topics.all_forecasts, f"{topics.prefix}/rows/+"]


def _device_topics(plan: Plan, subgraph: int) -> dict[str, str | None]:
    """The topics that the sources add, each with its station unless several share it."""
    stations = plan.stations(subgraph)
    routes, plain = (
        Routes(plan.topics, stations, plan.sources),
        {*map(plan.topics.reading, stations)},
    )
    found = {}
    for topic in routes.filters():
        if topic in plain:
            continue
        if _overlaps(topic, plan.topics):
            raise HazecastError(
                f"A right to the source's topic {topic} would reach Hazecast's own: narrow it."
            )
        route = routes.route(topic)
        found[topic] = route.station if route else None
    return found


def _overlaps(topic: str, topics: Topics) -> bool:
    ours = [*topics.prefix.split("/"), "readings"]
    levels = topic.replace("#", "/".join("+" * len(ours))).split("/")
    nearest = (mine if level == "+" else level for level, mine in zip(levels, ours, strict=False))
    return topics.is_ours("/".join(nearest))


def _discovery(plan: Plan, subgraph: int) -> list[str]:
    outlets = Outlets(plan.topics, Settings(subgraph, Path(), home_assistant=plan.home_assistant))
    stations = plan.stations(subgraph)
    return [each.topic for station in stations for each in outlets.discovery(station, False)]
