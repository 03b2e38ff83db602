// The user's choices, and the content that they select. Only the user changes a choice; a refresh never does.

const MENUS = ["model", "segment", "window"];
const PATIENCE_MS = 20000;
const main = document.querySelector("main");

const address = new URLSearchParams(location.hash.slice(1));
const choices = { ...Object.fromEntries(MENUS.map((name) => [name, address.get(name)])), threshold: null };
const goal = (name) => choices[name] ?? given.goals[name];
let content = given.content;
let detail = null; // Of the series on show.
let outage = ""; // Why the monitor gave no content, when last asked.
let dragging = false;
let timer, request;

const query = (names) =>
  new URLSearchParams(names.filter((name) => choices[name] != null).map((name) => [name, choices[name]])).toString();
const notice = (text) => fill(byId("notice"), outage || healthNotice(content.health) || text);

// A choice that is not there gives way to the first that is.
function resolve() {
  const names = content.windows.map(({ name }) => name);
  const window = [choices.window, given.content && "all"].find((name) => names.includes(name)) ?? names[0];
  const models = content.series.filter((each) => !each.segment);
  const total = models.find((each) => each.model === choices.model) ?? models[0];
  const segments = content.series.filter((each) => each.segment && each.model === total.model);
  return {
    window,
    models,
    total,
    segments,
    series: segments.find((each) => each.segment === choices.segment) ?? total,
  };
}

function showMenu(id, options, value) {
  fill(byId(id), ...options.map(([each, name]) => element("option", { value: each }, name)));
  // Setting it needlessly would move the highlight in an open menu.
  if (byId(id).dataset.shown !== value || byId(id).selectedIndex < 0 || document.activeElement !== byId(id))
    byId(id).value = value;
  byId(id).dataset.shown = value;
  byId(id).parentNode.hidden = options.length < 2 && (id !== "model" || options[0][1] === "All events");
}

function show() {
  const { window, models, total, segments, series } = resolve(),
    { timeline, health } = content;
  main.classList.toggle("stale", Boolean(outage));
  main.hidden = byId("choices").hidden = !series;
  const span = content.windows.find(({ name }) => name === window)?.span;
  const bounds = span && `${instant(span[0])} to ${instant(span[1]).replace(instant(span[0]).slice(0, 11), "")} UTC`;
  fill(byId("status"), [health && (outage ? "Not live" : "Live"), bounds].filter(Boolean).join(" · "));
  if (!series) return notice(health ? waitingNotice(health) : "No events were counted.");

  // Otherwise a new model with an earlier name would take over the page.
  choices.model ??= total.model;
  showMenu(
    "model",
    models.map((each) => [each.model, each.model_name]),
    total.model,
  );
  showMenu(
    "segment",
    [total, ...segments].map((each) => [each.segment, each.segment_name]),
    series.segment,
  );
  showMenu(
    "window",
    content.windows.map(({ name }) => [name, name]),
    window,
  );
  detail = series.details[window];
  const missing = series.summaries[window]
    ? "To stay small, this file has charts only for totals and the worst segments. Use --where to report on this one."
    : "No events in this window.";
  const partial = partialNotices(series.segment ? [series] : segments, window);
  notice([detail ? "" : missing, pendingNotice(series.summaries[window]), ...partial].filter(Boolean).join(" "));

  // Charts take the size that is left to them, so they are drawn last.
  const ranked = worstFirst(segments, window);
  main.classList.toggle("summary-only", !detail);
  byId("segments-part").hidden = !ranked.length;
  byId("models-part").hidden = models.length < 2;
  byId("standings-card").hidden = !ranked.length && models.length < 2;
  byId("history-card").hidden = !health && (timeline.ends_ms.length < 2 || !series.history);
  showStandings("segment", [...ranked, ...worstFirst([total], window)], window, series);
  showStandings("model", worstFirst(models, window), window, series);
  const summary = series.summaries[window];
  const champion = content.series.find((each) => each.model === summary?.champion && each.segment === series.segment);
  if (detail) showDetail(summary, champion);
  if (byId("history-card").hidden) return;
  const lines = [[series.model_name, "accent", series]];
  if (champion) lines.push([champion.model_name, "faint", champion]);
  if (!series.segment && ranked.length > 1) lines.push([`Worst segment: ${ranked[0].segment_name}`, "bad", ranked[0]]);
  drawHistory(timeline, window, lines);
}

function choose(change) {
  Object.assign(choices, change);
  if (Object.keys(change).every((name) => name in given.goals)) return followThreshold();
  if ("threshold" in change) {
    followThreshold();
    if (given.content || detail.stops.threshold.includes(change.threshold)) return;
  }
  // In a notebook's frame, a relative address would be taken as the notebook's.
  history.replaceState(null, "", new URL(`#${query(MENUS)}`, location.href));
  given.content ? show() : refresh();
}

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const mine = (request = new AbortController()),
    everything = Object.keys(choices),
    asked = query(everything);
  const giveUp = setTimeout(() => mine.abort(), PATIENCE_MS);
  const answer = await fetch(`api/page?${asked}`, { signal: mine.signal })
    .then((response) => response.json())
    .catch(() => null);
  clearTimeout(giveUp);
  if (mine !== request) return;
  timer = setTimeout(() => document.hidden || refresh(), given.refresh_ms);
  // An answer to an older question may lack the stop that the threshold is on now.
  if (dragging || asked !== query(everything)) return;
  outage = answer?.series ? "" : outageNotice(answer, content);
  if (!outage) content = answer;
  content ? show() : notice();
}

function listen() {
  for (const name of MENUS) byId(name).onchange = () => choose({ [name]: byId(name).value });
  main.onclick = ({ target }) => {
    const action = target.closest("[data-action]")?.dataset.action;
    if (action) choose(JSON.parse(action));
  };
  listenToThreshold();
  const redraw = () => content && show();
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
  document.onvisibilitychange = () => given.content || document.hidden || refresh();
}

document.title = `${given.title} · streameval`;
fill(byId("title"), given.title);
listen();
given.content ? show() : refresh();
