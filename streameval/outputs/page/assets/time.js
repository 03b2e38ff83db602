// AUC over time, and the choice of a period on it. A point is drawn in the middle of the span that it measures.

const RANGES = ["15m", "1h", "6h", "24h", "7d", "30d", "90d", "365d", "all"];
const COMPARISONS = {
  previous: "the period before",
  "1d": "a day earlier",
  "1w": "a week earlier",
  "4w": "4 weeks earlier",
};
const DOTS_UP_TO = 60; // Points.

const tracks = new Map(); // Those last fetched, by `trackKey`.
let lines = []; // On show: [name, colour, series], the chosen series first.
let points = []; // Of the first line.
let cursor = null; // The two times between which the user is pointing. Unlike places, a refresh does not move them.
let fetching = false;

// Unless the user has chosen one, a live chart goes back a day, or as far as it must to show the chosen periods.
function chosenRange() {
  if (choices.range || given.content) return choices.range ?? "all";
  const from = (choices.compare && content.views[earlierName(choices)]?.span?.[0]) || choices.period?.[0];
  return RANGES.slice(RANGES.indexOf("24h")).find((name) => !(content.now_ms - from > rangeIn(name).back_ms));
}

const trackKey = ({ model, segment }) =>
  JSON.stringify([model, segment, given.content ? choices.window : chosenRange()]);

// One at a time, and again if the lines have changed meanwhile.
async function fetchTracks() {
  if (fetching) return;
  fetching = true;
  const fetched = new Set();
  for (let series; (series = lines.map((each) => each[2]).find((each) => !fetched.has(trackKey(each))));) {
    const key = trackKey(series);
    fetched.add(key);
    const track = await source.track(series, choices.window, rangeIn(chosenRange()));
    if (track) tracks.set(key, track);
    if (!dragging) drawHistory();
  }
  for (const key of tracks.keys()) if (!fetched.has(key)) tracks.delete(key);
  fetching = false;
}

const pointAt = ({ columns, length_ms }, at, end) => ({
  ...withInterval(mapValues(columns, (column) => column[at])),
  span: [end - length_ms[at], end],
});

function pointsOf(track) {
  let end = 0;
  return (track?.advance_ms ?? []).map((advance, at) => pointAt(track, at, (end += advance)));
}

function pointOver(track, from, to) {
  let end = 0;
  const at = track.advance_ms.findIndex((advance) => (end += advance) === to);
  return track.length_ms[at] === to - from ? pointAt(track, at, to) : null;
}

const middleOf = ({ span }) => (span[0] + span[1]) / 2;

// With a null wherever steps are missing, so that no line bridges them.
function withGaps(points) {
  const advances = points.slice(1).map((point, at) => point.span[1] - points[at].span[1]);
  const usual = advances.toSorted((a, b) => a - b)[advances.length >> 1];
  const follows = (point, at) => !at || point.span[0] <= points[at - 1].span[1] || advances[at - 1] < 1.5 * usual;
  return points.flatMap((point, at) => (follows(point, at) ? [point] : [{ span: point.span, roc_auc: null }, point]));
}

function showHistory(summary, chosenLines) {
  if (trackKey(chosenLines[0][2]) !== (lines[0] && trackKey(lines[0][2]))) cursor = null;
  lines = chosenLines;
  const length_ms = given.content ? content.bounds_ms.at(-1) - content.bounds_ms[0] : Infinity;
  const ranges = RANGES.filter((name) => name === "all" || durationIn(name) < length_ms);
  const rangeName = (name) => (name === "all" ? "all that is kept" : name.includes("/") ? "zoomed in" : `last ${name}`);
  showMenu(
    "range",
    [...new Set([...ranges, chosenRange()])].map((name) => [name, rangeName(name)]),
    chosenRange(),
  );
  const comparisons = {
    "": "nothing",
    ...(choices.compare && { [choices.compare]: `${choices.compare} earlier` }),
    ...COMPARISONS,
  };
  showMenu("comparison", Object.entries(comparisons), choices.compare ?? "");
  byId("period-choices").hidden = !choices.period;
  const bound = summary?.roc_auc_error_bound;
  fill(
    byId("history-note"),
    given.content &&
      choices.period &&
      bound != null &&
      "This file adds up a period from ranges of scores. Counts at a threshold are exact, " +
        `the AUC is within ${(Math.ceil(bound * 1000 || 1) / 1000).toFixed(3)}, and other figures are close.`,
  );
  drawHistory();
}

function drawHistory() {
  if (byId("history-card").hidden || !lines.length) return;
  const own = tracks.get(trackKey(lines[0][2]));
  const { span, back_ms } = rangeIn(chosenRange());
  const until = content.now_ms ?? content.bounds_ms.at(-1);
  const [from, to] = span ?? [until - back_ms, Infinity];
  const inRange = (track) => pointsOf(track).filter((point) => point.span[1] > from && point.span[0] < to);
  points = inRange(own);
  const drawn = points.some((point) => point.roc_auc != null)
    ? lines.filter((each) => tracks.get(trackKey(each[2]))?.columns)
    : [];
  legend("history-legend", drawn);
  const thinned = own?.thinned ? "; of many steps, the lowest and highest" : "";
  fill(byId("history-about"), `with its 95% interval; times in UTC${thinned}`);
  const reason = !own ? "…" : own.error ? `There is no chart: ${own.error}.` : "No AUC in this range.";
  if (blank("history", drawn.length ? "" : reason)) return fill(byId("history-point"));

  const runs = drawn
    .map(([, , series]) => tracks.get(trackKey(series)))
    .map((track) => (track.thinned ? inRange(track) : withGaps(inRange(track))));
  const traces = runs.map((run, index) => traceOf(run, drawn[index][1], !index));
  // At least 0.1 high, so that noise does not look like news. A small point's wide interval must not flatten the rest.
  const sure = points.filter((point) => !isSmall(point)).flatMap((point) => intervalOf(point));
  const seen = [...traces.flatMap((trace) => trace.y), ...sure].filter((value) => value != null);
  const [low, high] = [Math.min(...seen), Math.max(...seen)];
  const room = Math.max(0.01, (0.1 - (high - low)) / 2);
  const range = span ?? [points[0].span[0], Math.max(points.at(-1).span[1], until)];
  const nticks = byId("history").clientWidth > 480 ? 7 : 3;
  draw(
    "history",
    [bandOf(runs[0]), ...traces.reverse()],
    { type: "date", range: range.map(plotted), showgrid: false, tickangle: 0, nticks },
    { range: [Math.max(low - room, 0), Math.min(high + room, 1.002)] },
    { shapes: shadesOfPeriods(), hovermode: false },
  );
  byId("history").span = range;
  showCursor();
}

// Plotly would put a number in the browser's time zone.
const plotted = (ms) => new Date(ms).toISOString();

// A point whose labels are still coming is hollow. A lone point has no line to show it, so it always has a dot.
function traceOf(run, colour, isChosen) {
  const y = run.map((point) => point.roc_auc);
  const lone = (at) => y[at - 1] == null && y[at + 1] == null;
  const pending = (at) => isChosen && run[at].labels_pending;
  const size = y.map((_, at) => (pending(at) ? 7 : lone(at) ? 6 : isChosen && y.length <= DOTS_UP_TO ? 5 : 0));
  const marked = size.some(Boolean) && {
    mode: "lines+markers",
    marker: {
      size,
      opacity: 1,
      color: y.map((_, at) => style(pending(at) ? "card" : colour)),
      line: { color: style(colour), width: y.map((_, at) => (pending(at) ? 1.5 : 0)) },
    },
  };
  return {
    ...line(run.map(middleOf).map(plotted), y, colour, { width: isChosen ? 2 : 1.25 }),
    cliponaxis: true,
    ...marked,
  };
}

// One polygon for each unbroken run, so that the band does not bridge a gap.
function bandOf(points) {
  const outline = [];
  let run = [];
  for (const point of [...points, {}]) {
    if (point.roc_auc != null) run.push([plotted(middleOf(point)), ...intervalOf(point)]);
    else {
      outline.push(...run.map(([x, low]) => [x, low]), ...run.reverse().map(([x, , high]) => [x, high]), [null, null]);
      run = [];
    }
  }
  const [x, y] = [0, 1].map((side) => outline.map((corner) => corner[side]));
  return { x, y, mode: "none", fill: "toself", fillcolor: `${style("accent")}2b` };
}

function shadesOfPeriods() {
  const names = choices.period ? [periodName(choices), choices.compare && earlierName(choices)] : [];
  return names.flatMap((name, index) => {
    const [x0, x1] = content.views[name]?.span?.map(plotted) ?? [];
    const colour = style(index ? "faint" : "positive");
    const shade = { fillcolor: `${colour}22`, line: { color: `${colour}88`, width: 1 }, layer: "below" };
    return x0 ? [{ type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, ...shade }] : [];
  });
}

function pointedAt() {
  const nearest = (ms) =>
    points.reduce((best, each) => (Math.abs(middleOf(each) - ms) < Math.abs(middleOf(best) - ms) ? each : best));
  const [first, last] = cursor && points.length ? cursor.toSorted((a, b) => a - b).map(nearest) : [];
  return first && { first, last, span: [first.span[0], last.span[1]] };
}

function showCursor() {
  const { first, last, span } = pointedAt() ?? {};
  const mark = byId("history").querySelector(".mark");
  mark.hidden = !span;
  if (!span)
    return fill(byId("history-point"), "Click a point, or drag across some, to see that period in every card.");
  const [from, to] = byId("history").span;
  const place = (ms) => `${100 * Math.min(Math.max((ms - from) / (to - from), 0), 1)}%`;
  mark.style.cssText = `--x: ${place(span[0])}; --end: ${place(span[1])}`;
  const [low, high] = intervalOf(first);
  const facts = [
    `${amount(eventsOf(first))} events`,
    first.roc_auc == null ? "no AUC" : `AUC ${decimal(first.roc_auc)}, 95%: ${decimal(low)} to ${decimal(high)}`,
    isSmall(first) && "a small sample",
    first.labels_pending && "labels still coming",
  ];
  fill(byId("history-point"), [spanInWords(span), ...(first === last ? facts : [])].filter(Boolean).join(" · "));
}

function listenToTime() {
  const area = byId("history").querySelector(".area");
  const point = (to) => ((cursor = to), showCursor());
  const pick = () => pointedAt() && choose({ period: pointedAt().span });
  const timeAt = ({ clientX }) => {
    const [{ left, width }, [from, to]] = [area.getBoundingClientRect(), byId("history").span];
    return from + ((clientX - left) / width) * (to - from);
  };
  area.onpointerdown = (event) => {
    if (event.button) return;
    area.setPointerCapture(event.pointerId);
    dragging = true;
    point([timeAt(event), timeAt(event)]);
  };
  area.onpointermove = (event) =>
    point([area.hasPointerCapture(event.pointerId) && cursor ? cursor[0] : timeAt(event), timeAt(event)]);
  // A finger that has come to scroll is cancelled, and so picks nothing.
  area.onpointerup = (event) => area.hasPointerCapture(event.pointerId) && pick();
  area.onpointercancel = area.onblur = () => point(null);
  area.onpointerleave = (event) => event.pointerType === "mouse" && point(null);

  Object.assign(area, { tabIndex: 0, role: "group" });
  area.ariaLabel = "Choose a period: the arrow keys move, with Shift they widen it, and Enter shows it";
  area.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (event.key === "Enter") pick();
    if (!step) return;
    event.preventDefault();
    const { first, last } = pointedAt() ?? {};
    const at = cursor ? points.indexOf(cursor[1] < cursor[0] ? first : last) : points.length;
    const ms = middleOf(points[Math.min(Math.max(at + step, 0), points.length - 1)]);
    point([event.shiftKey && cursor ? cursor[0] : ms, ms]);
  };

  byId("range").onchange = ({ target }) => choose({ range: target.value });
  byId("comparison").onchange = ({ target }) => choose({ compare: target.value || null });
  byId("clear-period").onclick = () => choose({ period: null, compare: null });
  byId("zoom").onclick = () => {
    const span = content.views[periodName(choices)]?.span;
    if (span) choose({ range: span.map(iso).join("/") });
  };
}
