// The three panels on the agent as a whole: its sensors, its skill and its model's history.

import { html } from "./elements.js";
import { NAMES, UNITS, count, hourOf, number, percent, stuck, when } from "./words.js";

const SILENT_HOURS = 3; // sensors miss an hour or two all the time
const COUNTED_HOURS = 96;
const MOST_LISTED = 200;

const quiet = (text) => html("p", { class: "quiet" }, text);
const total = (counts = {}) => Object.values(counts).reduce((sum, each) => sum + each, 0);
const tally = (counts) => Object.entries(counts).map(([name, many]) => `${many} ${name}`).join(", ");

function complaints(station, ahead) {
  const { station: name, silent_hours: hours, reason } = station;
  const span = hours >= COUNTED_HOURS ? "at least " : "";
  const state = reason && (reason.startsWith("withdrawn") ? "withdrawn" : "stale");
  return [
    hours >= SILENT_HOURS && !station.stuck.pm25 && `silent for ${span}${hours} h`,
    ...stuck(station.stuck),
    ahead.has(name) && "clock ahead",
    state && `forecast ${state}`,
  ].filter(Boolean);
}

export function sensors(network, status) {
  if (!status) return quiet("Nothing heard yet.");
  const ahead = new Set(status.clocks_ahead);
  const troubled = (network?.origin ? network.stations : [])
    .map((station) => [station, complaints(station, ahead)])
    .filter(([, found]) => found.length)
    .sort(([a], [b]) => b.silent_hours - a.silent_hours);
  const items = troubled.slice(0, MOST_LISTED).map(([{ station }, found]) =>
    html("li", {}, html("button", { value: station }, station), html("span", {}, found.join(", "))),
  );
  const summary = troubled.length
    ? `${troubled.length} of ${count(status.stations, "station")} silent or flagged.`
    : "No station is silent or flagged.";
  return [
    html("p", {}, network?.origin ? summary : "No hour of readings has closed yet."),
    items.length && html("ul", { class: "list scroll" }, items),
    troubled.length > MOST_LISTED && quiet(`The ${MOST_LISTED} longest silent are listed.`),
  ];
}

export function intake(status) {
  if (!status) return [];
  return [
    `${count(status.accepted, "reading")} taken since the agent started.`,
    total(status.refused) && ` Messages refused: ${tally(status.refused)}.`,
    total(status.dropped) && ` Fields dropped: ${tally(status.dropped)}.`,
    status.denied.length && ` The broker denies ${count(status.denied.length, "subscription")}.`,
    ...Object.entries(status.areas.heard).map(
      ([neighbour, hour]) => ` Area means of subgraph ${neighbour}: ${hour ? `up to ${when(hourOf(hour))}` : "none yet"}.`,
    ),
  ];
}

export function skill(status) {
  const lives = Object.entries(status?.live ?? {});
  if (!lives.length) return quiet("Shown once 24 hours of forecasts have met their readings.");
  const blocks = lives.map(([target, live]) => {
    const max = Math.max(live.mae, live.persistence_mae) || 1;
    const bar = (name, value) => [
      html("span", {}, name),
      html("progress", { max, value, class: name.toLowerCase(), "aria-hidden": true }),
      html("span", {}, `${number(value)}${UNITS[target]}`),
    ];
    const verdict = `${percent(Math.abs(live.skill))} ${live.skill < 0 ? "more" : "less"} error`;
    const held = live.coverage != null && `The 80% intervals held ${percent(live.coverage)} of readings.`;
    return html(
      "div",
      { class: "score" },
      html("p", {}, `${NAMES[target]} `, live.skill !== null && html("strong", {}, verdict)),
      html("div", { class: "bars" }, bar("Forecast", live.mae), bar("Persistence", live.persistence_mae)),
      held && quiet(held),
    );
  });
  const hours = count(lives[0][1].hours, "hour");
  return [...blocks, quiet(`Mean error at all leads over ${hours}. Persistence repeats the latest reading.`)];
}

function source(origin) {
  if (origin === "local") return "weights trained here";
  if (origin === "bundle") return "the bundle's weights";
  if (origin.startsWith("local, ")) return `weights trained here${origin.slice("local".length)}`;
  return origin.startsWith("blend") ? `a ${origin}` : `the handoff from ${origin}`;
}

function ruling({ kind, time, model, origin, mae, serving_mae: before }) {
  const verb = { promotion: "Promoted", rollback: "Rolled back to", refusal: "Turned down" }[kind];
  const errors = mae !== null && before !== null && `MAE ${mae}, against ${before}`;
  const facts = [time && when(hourOf(time)), model, errors].filter(Boolean).join(" · ");
  const what = html("p", {}, html("strong", {}, verb), ` ${source(origin)}`);
  return html("li", { class: kind }, what, quiet(facts));
}

export function history(status, events) {
  if (!status) return quiet("Nothing heard yet.");
  const { learning, handoff } = status;
  if (learning.state === "off") return quiet("Learning is off, so the bundle's weights serve.");
  const refused = total(handoff.refused) ? `, and refused ${tally(handoff.refused)}` : "";
  const handoffs = `Handoffs: ${handoff.sent} sent, ${handoff.received} received${refused}.`;
  const failures = learning.failures ? ` ${count(learning.failures, "round")} failed.` : "";
  const doing = { idle: "Between rounds.", training: "Training now.", judging: "Judging a handoff." };
  return [
    html("p", {}, `${doing[learning.state]}${failures} ${handoff.state === "on" ? handoffs : ""}`),
    events.length
      ? html("ol", { class: "timeline scroll", tabindex: 0 }, events.map(ruling))
      : quiet("No new weights have been tried yet."),
  ];
}
