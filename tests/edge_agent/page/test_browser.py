"""Chromium on a real agent and broker. Each test opens the page anew."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from hazecast.bundle import Bundle
from hazecast.demo.processes import free_port
from hazecast.files.writing import write_stations
from hazecast.stations import Stations
from tests.broker_process import MOSQUITTO, BrokerProcess, listening
from tests.edge_agent.page.chromium import chromium
from tests.edge_agent.rig import Rig

MARKUP = ("<script>", "<img src=x onerror=alert(1)> &amp; #?/")
STALE, WITHDRAWN, PINNED = "stale", "never heard", "pinned"
ADDED = (*MARKUP, STALE, WITHDRAWN, PINNED)


class Show(Rig):
    """The subgraph, and five more stations that all stand on the first one's roof."""

    def __init__(self, trained, folder):
        super().__init__(trained, folder)
        near = Bundle.open(trained.bundle).contents.network.only(0).members[0]
        places = (np.full(len(ADDED), value) for value in (near.lat, near.lon))
        write_stations(Stations(ADDED, *places), folder / "added.csv")
        self.own = self.stations
        past = self.grid.between(self.last - 119, self.last + 1)
        past = past.select([*self.own, *[near.station] * len(ADDED)])
        self.stations = (*self.own, *ADDED)
        past.values[-30:, self.stations.index(STALE)] = np.nan
        past.values[:, self.stations.index(WITHDRAWN)] = np.nan
        past.series("pm25")[-2:, self.stations.index(PINNED)] = 999.9
        self.history = self.write(replace(past, stations=self.stations), "history")
        self.broker = BrokerProcess(folder, embedded=MOSQUITTO is None)
        self.address = f"127.0.0.1:{free_port()}"

    def begin(self):
        options = ["--http", self.address, "--stations", self.folder / "added.csv", "--no-learn"]
        options += ["--page-title", "<b>Simulated</b>", "--threshold", "35"]
        self.start(self.broker.url, *options)

    def advance(self, pm25):
        """Close one more hour, in which the talking stations read `pm25`."""
        self.last += 1
        for hour in (self.last, self.last + 1):
            for station in (*self.own, *MARKUP):
                self.send(station, hour, pm25=pm25)
            self.send(PINNED, hour, pm25=999.9)
        self.wait_for_origin(self.last)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def show(browser, trained, tmp_path_factory):
    show = Show(trained, tmp_path_factory.mktemp("page"))
    try:
        show.listen(show.broker.start())
        show.begin()
        show.wait_for_origin(show.last)
        yield show
    finally:
        show.close()
        show.broker.stop()


@pytest.fixture
def page(browser, show):
    """The open page. Afterwards its console must be clean, and all its requests the agent's."""
    browser.screen(1280, 900)
    browser.get(f"http://{show.address}/")
    browser.wait(lambda: len(browser.each(".chart svg")) == 2)
    yield browser
    browser.get("about:blank")
    assert [entry["message"] for entry in browser.get_log("browser")] == []
    events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    sent = [each["params"] for each in events if each["method"] == "Network.requestWillBeSent"]
    asked = [each["request"]["url"] for each in sent if show.address in each["documentURL"]]
    assert f"http://{show.address}/static/page.js" in asked
    assert all(url.startswith(f"http://{show.address}/") for url in asked)


def marks(page):
    """Each station's spoken label, in the map's order."""
    return {label.split(", ")[0]: label for label in page.each("#map .mark", "element.ariaLabel")}


def chosen(page):
    return page.find("#chosen").get_property("value")


def choose(page, station):
    Select(page.find("#chosen")).select_by_index(page.each("#chosen option").index(station))
    page.wait(lambda: not page.each("#detail.outdated"))


def test_each_station_has_a_mark_of_its_own_with_the_published_forecast(page, show):
    assert set(marks(page)) == set(show.stations)
    for station in show.own:
        aqi = show.forecast(station)["hours"][0]["aqi"]
        category = "good" if aqi <= 50 else "moderate" if aqi <= 100 else "unhealthy"
        assert marks(page)[station].startswith(f"{station}, {aqi}, {category}")
    assert len(set(page.each("#legend .mark", "element.getAttribute('d')"))) == 7
    for index, station in enumerate(marks(page)):
        ActionChains(page, duration=0).click(page.find(f"#mark-{index}")).perform()
        assert chosen(page) == station
    assert page.text("#link") == "Replay"


def test_the_slider_says_where_the_aqi_ends(page, show):
    station = show.own[0]
    hours = show.forecast(station)["hours"]
    choose(page, station)
    page.find("#lead").send_keys(Keys.RIGHT * 11)
    assert page.text("#basis").startswith("AQI by us-epa")
    assert marks(page)[station].startswith(f"{station}, {hours[11]['aqi']}, ")
    assert "chance of passing 35" in page.text("#headline")
    page.find("#lead").send_keys(Keys.RIGHT)
    assert "PM2.5 alone" in page.text("#basis")
    assert "ends at 12 h" in page.text("#basis")
    page.find("#lead").send_keys(Keys.END)
    assert float(marks(page)[station].split(", ")[1]) == hours[35]["pm25"]


def test_a_new_forecast_appears_without_a_reload(page, show):
    station = show.own[1]
    choose(page, station)
    page.execute_script("window.unreloaded = true")
    page.find("#leads label").click()
    page.find("summary").click()
    page.wait(lambda: "No forecast made 1 h ahead" in page.text("#earlier-text"))
    missed = 412 - show.forecast(station)["hours"][0]["pm25"]
    show.advance(pm25=412)
    page.wait(lambda: "missed by" in page.text("#earlier-text"))
    shown = re.search(r"missed by (\S+) µg/m³ on average over 1 hour", page.text("#earlier-text"))
    assert float(shown[1]) == pytest.approx(missed, abs=0.51)
    assert f"AQI {show.forecast(station)['hours'][0]['aqi']} " in page.text("#headline")
    assert "PM2.5\xa0412" in page.text("#latest")
    assert len(page.each("#outlook :is(.band, .forecast, .readings) > *")) >= 3
    assert page.execute_script("return window.unreloaded")
    assert chosen(page) == station


def test_names_stay_text(page):
    assert page.text("#title") == "<b>Simulated</b>"
    for name in MARKUP:
        choose(page, name)
        assert chosen(page) == name
        assert name[:8] in page.text("#map .singled")
        assert not page.each("body script, main img, #title b")
    page.refresh()  # the address remembers the station
    page.wait(lambda: page.each(".chart svg"))
    assert chosen(page) == MARKUP[-1]


def test_silent_stuck_stale_and_withdrawn_stations_are_told_apart(page):
    listed = dict(page.each("#sensors li", "[...element.children].map(x => x.textContent)"))
    assert listed[WITHDRAWN] == "silent for at least 96 h, forecast withdrawn"
    assert listed[STALE].endswith(" h, forecast stale")
    assert listed[PINNED] == "PM2.5 pinned at the top of its range"
    assert marks(page)[WITHDRAWN] == f"{WITHDRAWN}, no forecast"
    assert marks(page)[STALE].endswith(", stale")
    page.find(f"#sensors button[value='{WITHDRAWN}']").click()
    assert page.text("#trouble").startswith("Forecast withdrawn: no PM2.5 reading in the last")
    choose(page, PINNED)
    assert page.text("#trouble") == "Left out: PM2.5 pinned at the top of its range."
    choose(page, STALE)
    assert page.text("#trouble").startswith("Stale forecast: no PM2.5 reading since")


def test_the_keyboard_moves_over_the_map_and_a_phone_needs_no_sideways_scrolling(page):
    lefts = page.each("#map .mark", "element.getBoundingClientRect().left")
    page.find("#map").send_keys(Keys.LEFT * len(lefts))
    west, bar = chosen(page), page.text("#map .bar")
    page.find("#map").send_keys(Keys.RIGHT, "+", "+")
    assert chosen(page) != west
    page.wait(lambda: page.text("#map .bar") != bar)
    choose(page, MARKUP[-1])
    page.screen(320, 640, dark=True, phone=True)
    page.wait(lambda: max(page.each(".chart svg", "element.width.baseVal.value")) < 320)
    assert page.each("html", "element.scrollWidth") == [320]
    page.find("#zoom-all").click()
    page.wait(lambda: not page.each("#map.zoomed"))
    frame, *boxes = page.each("#map, #map .mark", "element.getBoundingClientRect().toJSON()")
    for low, high in (("left", "right"), ("top", "bottom")):
        assert all(frame[low] < box[low] < box[high] < frame[high] for box in boxes)


def test_no_mark_covers_another_however_stations_crowd(page):
    rng = np.random.default_rng(0)
    script = "import('./static/placement.js').then(x => arguments[1](x.spread(arguments[0], 5)))"
    for deviation in (0, 3, 40, 4000):
        points = rng.normal(0, deviation, (500, 2))
        places = np.array(page.execute_async_script(script, points.tolist()))
        apart = abs(places[:, None] - places).max(axis=2) + 5 * np.eye(len(places))
        assert apart.min() > 4.9
        assert abs(places - points).max() <= (0 if deviation == 4000 else 5 * 25)


def test_the_footer_says_how_fresh_each_neighbours_means_are(page):
    heard = {"1": "2027-01-02T08:00:00+00:00", "2": None}
    status = {"accepted": 1, "denied": [], "areas": {"heard": heard}}
    script = "import('./static/panels.js').then(x => arguments[1](x.intake(arguments[0])))"
    *_, first, second = page.execute_async_script(script, status)
    assert re.fullmatch(r" Area means of subgraph 1: up to .*Jan.*\.", first)
    assert second == " Area means of subgraph 2: none yet."


def test_skill_and_the_models_history_are_put_into_words(page):
    live = {"mae": 30, "persistence_mae": 20, "skill": -0.5, "hours": 24, "coverage": 0.78}
    status = {
        "live": {"pm25": live, "aqi": live | {"skill": 0.25, "coverage": None}},
        "learning": {"state": "judging", "failures": 0},
        "handoff": {"state": "on", "sent": 1, "received": 2, "refused": {}},
    }
    ruling = {"time": None, "model": "stllm", "mae": 9.5, "serving_mae": 10}
    events = [
        ruling | {"kind": kind, "origin": origin}
        for kind, origin in (("promotion", "agent-1"), ("rollback", "bundle"), ("refusal", "local"))
    ]
    script = """const [status, events, done] = arguments;
        import('./static/panels.js').then(({skill, history}) =>
            done([...skill(status), ...history(status, events)].map(each => each.textContent)))"""
    *scores, _, learning, rulings = page.execute_async_script(script, status, events)
    aqi, pm25 = sorted(scores)
    assert re.match("PM2.5 50% more error.*held 78% of readings", pm25)
    assert aqi == "AQI 25% less errorForecast30Persistence20"
    assert learning == "Judging a handoff. Handoffs: 1 sent, 2 received."
    assert rulings.split("stllm · MAE 9.5, against 10")[:3] == [
        "Promoted the handoff from agent-1",
        "Rolled back to the bundle's weights",
        "Turned down weights trained here",
    ]


def test_the_page_follows_an_agent_from_its_empty_start_to_its_loss(browser, rig, idle_broker):
    port = free_port()
    agent = rig.start(idle_broker.url, "--page", str(port), "--no-learn", history=False)
    rig.wait(lambda: listening(port))
    browser.get(f"http://127.0.0.1:{port}/")
    browser.wait(lambda: browser.text("#link") == "No broker")
    idle_broker.start()
    browser.wait(lambda: browser.text("#link") == "Waiting")
    assert browser.text("#headline") == "No forecast yet."
    assert not browser.find("#detail").is_displayed()
    assert list(marks(browser).values()) == [f"{each}, no forecast" for each in rig.stations]
    agent.kill()
    browser.wait(lambda: browser.text("#link") == "No answer")
    assert "does not answer" in browser.text("#notice")
    browser.get("about:blank")
    assert all("net::ERR_" in entry["message"] for entry in browser.get_log("browser"))
