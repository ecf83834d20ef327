import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge_agent.commands.try_message import try_message
from edge_agent.messages.reasons import MEANINGS, Reason
from edge_agent.messages.sources import read_sources
from hazecast.errors import HazecastError
from tests.edge_agent.devices import EVERY_PRESET, MESSAGES

DOCS = Path(__file__).parents[2] / "docs"
BUNDLE = Path(__file__).parents[1] / "stored/format-1/bundle"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "sources.toml").write_text(EVERY_PRESET)
    return tmp_path / "sources.toml"


def tried(path, *arguments, stdin=None):
    arguments = ["--sources", str(path), *arguments]
    result = CliRunner().invoke(try_message, arguments, stdin, catch_exceptions=False)
    return result.exit_code, result.output


def test_a_file_saved_on_windows_is_read(path):
    expected = read_sources(path)
    path.write_text(EVERY_PRESET, "utf-8-sig", newline="\r\n")
    assert read_sources(path) == expected


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (
            'preset = "enviro"\ntimzone = "UTC"',
            "source 1 has the unknown key 'timzone'; use preset,",
        ),
        ('topik = "a/{station}"', "unknown key 'topik'"),
        ('preset = "tasmotta"', "'tasmotta' is not one of tasmota, esphome"),
        ('preset = "tasmota"', "tasmota sends local times, so give the devices' zone"),
        ("", "source 1 needs a topic or a preset"),
        ('topic = "a/+"', "say where the station's id is"),
        ('topic = "a/{station}"\nstation = "id"', "say where the station's id is"),
        ('topic = "a/x{station}"', "topic: the level 'x{station}' must be"),
        ('topic = "#/{station}"', "the level '#' must be"),
        ('topic = "{station}/{station}"', "may each come once"),
        ('preset = "enviro"\ntimezone = "../Mars"', "'../Mars' is not a time zone"),
        ('preset = "enviro"\ntimezone = "Europe"', "'Europe' is not a time zone"),
        ('preset = "enviro"\nunits = { pm25 = "ppb" }', "'ppb' is not a unit of pm25; give one of"),
        ('preset = "enviro"\nfields = { dust = "pm25" }', "needs one of pm25, pm10"),
        ('preset = "enviro"\ndevices = { a = 7 }', "devices: it should be a valid string"),
        ('preset = "enviro"\ndevices = { "#" = "a" }', "the device '#' cannot stand in a topic"),
        ('preset = "enviro"\n[[source]]\npreset = "enviro"', "source 2 would get no message"),
        ('preset = "enviro"\n[[sources]]', "there must be only [[source]] tables"),
        ("preset = enviro", "is not TOML in UTF-8: Invalid value (at line 2"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(path, text, problem):
    path.write_text(f"[[source]]\n{text}")
    with pytest.raises(HazecastError, match=re.escape(problem)):
        read_sources(path)


@pytest.mark.parametrize("preset", MESSAGES)
def test_a_dry_run_names_the_source_and_the_reading(path, preset):
    topic, payload = MESSAGES[preset]
    status, output = tried(path, topic, "-", stdin=json.dumps(payload))
    assert (status, f", {preset}.\nStation 's7' at " in output) == (0, True)
    assert ": pm25 11.5 µg/m³\n" in output


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("tele/s7/STATE {}", "No source takes the topic 'tele/s7/STATE'"),
        ("enviro/s7 {", "Refused as not_json"),
        ("enviro/s7 {}", "There is nothing at readings."),
        ("--old s7/sensor/pm25/state 4", "Refused as no_time"),
        ("""zigbee2mqtt/s7 '{"dust": 4}'""", "Other fields: 'dust'"),
        ("""zigbee2mqtt/s7 '{"pm25": 7000}'""", "which is outside -20 to 5000 µg/m³"),
        ("""airgradient/readings/s7 '{"pm02": -1}'""", "-1 at 'pm02', which means missing"),
        ("""hazecast/readings/s7 '{"PM2.5": 4}'""", "Refused as no_values"),
        (f"s7/sensor/pm25/state 4 --bundle '{BUNDLE}'", "It is not in the bundle"),
    ],
)
def test_a_dry_run_says_why_a_message_is_not_read(path, arguments, told):
    status, output = tried(path, *shlex.split(arguments))
    assert (status, told in output) == (1, True), output


def test_the_manuals_sources_load_and_every_reason_is_explained(path):
    manual = (DOCS / "devices.md").read_text("utf-8")
    examples = re.findall(r"```toml\n(\[\[source.*?)```", manual, re.DOTALL)
    assert examples
    for example in examples:
        path.write_text(example, "utf-8")
        assert read_sources(path)
    manual += "".join((DOCS / page).read_text("utf-8") for page in ("agent.md", "areas.md"))
    assert [each for each in Reason if f"`{each}`" not in manual or each not in MEANINGS] == []
