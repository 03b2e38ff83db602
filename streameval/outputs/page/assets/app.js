// The user's choices, and the content that they select. Only the user changes a choice; a refresh never does.

const ADDRESS_PAUSE_MS = 150; // Browsers refuse a page that rewrites its address at every step of a drag.
const main = document.querySelector("main");
const source = given.content ? fromFile : fromMonitor;

let { choices, flaws } = choicesIn(location.hash);
const goal = (name) => choices[name] ?? given.goals[name];
let content = given.content;
let detail = null; // Of the series on show.
let outage = ""; // Why the monitor gave no content, when last asked.
let dragging = false;
let timer, request, addressTimer;

const notice = (...texts) =>
  fill(byId("notice"), outage || [healthNotice(content.health), ...texts].filter(Boolean).join(" "));

// Where the address leaves it open, the page opens on the model with the most important finding, and then stays there.
function settle() {
  const totals = content?.series.filter((each) => !each.segment) ?? [];
  if (!totals.length) return;
  const finding = choices.model || choices.segment || choices.period ? null : content.findings?.[0];
  choices.model ??= finding ? choicesIn(addressOfFinding(finding)).choices.model : totals[0].model;
  if (choices.period) return;
  choices.window ??= [given.content ? "all" : finding?.window, ...content.windows].find((name) =>
    content.windows.includes(name),
  );
}

// What is chosen but not there has a stand-in without figures, so that the menus still match the address.
function seriesOf(model, segment) {
  const found = content.series.find((each) => each.model === model && each.segment === segment);
  if (found) return found;
  const fields = JSON.parse(model);
  const [, target] = (given.targets.length && fields.at(-1)?.[0] === "target" && fields.pop()) || [];
  const name = ([field, value]) => (field === "model" ? value : `${field} = ${value}`);
  return {
    ...{ model, segment, whole: JSON.stringify(fields), target, absent: true, summaries: {}, details: {} },
    model_name: fields.map(name).join(", ") || "All events",
    segment_name: segment ? name(JSON.parse(segment)) : "Total",
  };
}

function resolve() {
  const [total, series] = ["", choices.segment].map((segment) => seriesOf(choices.model, segment));
  return {
    total,
    series,
    name: choices.period ? periodName(choices) : choices.window,
    models: content.series.filter((each) => !each.segment && each.target == total.target),
    segments: content.series.filter((each) => each.segment && each.model === total.model),
    family: content.series.filter((each) => each.whole === total.whole && each.segment === series.segment),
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

function showMenus({ total, series, name, models, segments }) {
  const options = (all, kind) => [...new Map(all.map((each) => [each[kind], each[`${kind}_name`]]))];
  showMenu("model", options([...models, total], "model"), total.model);
  showMenu("segment", options([total, ...segments, series], "segment"), series.segment);
  const classes = [...new Set([...given.targets, total.target ?? []].flat())].map((target) => [
    JSON.stringify([...JSON.parse(total.whole), ["target", target]]),
    target,
  ]);
  showMenu("target", [[total.whole, "All classes"], ...classes], total.model);
  const windows = new Map(content.windows.map((each) => [each, each]));
  showMenu("window", [...windows.set(name, choices.period ? "chosen period" : name)], name);
}

function show() {
  const { health, findings } = content;
  main.classList.toggle("stale", Boolean(outage));
  main.hidden = byId("choices").hidden = !choices.model;
  const state = health && (outage ? "Not live" : (choices.period?.[1] ?? Infinity) < content.now_ms ? "Past" : "Live");
  fill(byId("status"), state);
  if (!choices.model) return notice(health ? waitingNotice(health) : "No events were counted.");

  const view = resolve();
  const { total, series, name, models, segments, family } = view;
  const [summary, span] = [series.summaries[name], content.views[name]?.span];
  fill(byId("status"), [state, span && spanInWords(span)].filter(Boolean).join(" · "));
  showMenus(view);
  showScope(health);
  const partial = partialNotices(series.segment ? [series] : segments, name);
  notice(flawsNotice(flaws), absenceNotice(view, name), pendingNotice(summary), ...partial);
  // Figures that may be behind do not show that all is well.
  byId("findings-card").hidden = !findings || (!findings.length && Boolean(outage || healthNotice(health)));
  if (findings) showFindings(findings, nothingWrong(), content.more_findings);

  // Charts take the size that is left to them, so they are drawn last.
  detail = series.details[name];
  const ranked = worstFirst(segments, name);
  const others = worstFirst(models, name);
  main.classList.toggle("summary-only", !detail);
  byId("segments-part").hidden = !ranked.length;
  byId("models-part").hidden = !others.some((each) => each !== total);
  byId("standings-card").hidden = byId("segments-part").hidden && byId("models-part").hidden;
  byId("history-card").hidden = !health && (content.bounds_ms.length < 3 || Boolean(series.absent));
  showStandings("segment", [...ranked, ...worstFirst([total], name)], name, series);
  showStandings("model", others, name, series);
  showClasses(family, name, series);
  showComparison(series, segments);
  showMistakes(detail?.mistakes);
  const champion = content.series.find((each) => each.model === summary?.champion && each.segment === series.segment);
  if (detail) showDetail(summary, champion);
  if (byId("history-card").hidden) return;
  const worst = !series.segment && ranked.find((each) => standsOut(each.summaries[name], summary, ranked.length));
  showHistory(summary, [
    [
      [series.model_name, series.target, series.segment && series.segment_name].filter(Boolean).join(", "),
      "accent",
      series,
    ],
    ...(champion ? [[champion.model_name, "faint", champion]] : []),
    ...(worst ? [[`Worst segment: ${worst.segment_name}`, "bad", worst]] : []),
  ]);
}

// `how` is "pushState" for a step that Back should undo. In a notebook's frame, a relative address would be the notebook's.
function writeAddress(how = "replaceState") {
  clearTimeout(addressTimer);
  const address = new URL(addressOf(choices), location.href);
  if (address.hash !== location.hash) history[how](null, "", address);
}

function choose(change) {
  if (VIEW.some((name) => name in change)) {
    writeAddress();
    Object.assign(choices, change);
    flaws = [];
    settle();
    writeAddress("pushState");
    return moveOn();
  }
  Object.assign(choices, change);
  clearTimeout(addressTimer);
  addressTimer = setTimeout(writeAddress, ADDRESS_PAUSE_MS);
  followThreshold();
  if (choices.compare) showComparison(resolve().series, resolve().segments);
  if (!given.content && "threshold" in change && !detail.stops.threshold.includes(change.threshold)) refresh();
}

// Until the answer comes, what is on show belongs to another address, and is dimmed.
function moveOn() {
  main.ariaBusy = true;
  refresh();
}

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const mine = (request = new AbortController()),
    asked = { ...choices };
  const answer = await source.content(asked, mine.signal);
  if (mine !== request) return;
  if (!given.content) timer = setTimeout(() => document.hidden || refresh(), given.refresh_ms);
  if (dragging && !main.ariaBusy) return;
  outage = answer?.series ? "" : outageNotice(answer, content);
  if (!content && outage) return notice();
  // An answer to an older question may lack the series that is chosen now, or the stop that the threshold is on.
  if (!outage && asked.threshold !== choices.threshold) return refresh();
  if (!outage) content = answer;
  settle();
  if (!outage && (asked.model !== choices.model || asked.window !== choices.window)) return refresh();
  if (choices.model) writeAddress();
  main.ariaBusy = null;
  show();
  fetchTracks();
}

function listen() {
  byId("model").onchange = byId("target").onchange = ({ target }) => choose({ model: target.value });
  byId("segment").onchange = ({ target }) => choose({ segment: target.value });
  byId("window").onchange = ({ target }) => choose({ window: target.value, period: null, compare: null });
  main.onclick = (event) => {
    const action = event.target.closest("[data-action]")?.dataset.action;
    if (action) return choose(JSON.parse(action));
    const link = event.target.closest("a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault(); // A finding's link has no threshold or prices, and those should stay.
    const { model, segment, window, period } = choicesIn(link.getAttribute("href")).choices;
    choose({ model, segment, window, period, range: null });
  };
  addEventListener("hashchange", () => {
    clearTimeout(addressTimer);
    ({ choices, flaws } = choicesIn(location.hash));
    settle();
    moveOn();
  });
  listenToThreshold();
  listenToTime();
  const redraw = () => content && !main.ariaBusy && show();
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
  document.onvisibilitychange = () => given.content || document.hidden || refresh();
}

document.title = `${given.title} · streameval`;
fill(byId("title"), given.title);
if (!given.content && /\/monitors\/[^/]+\/$/.test(location.pathname))
  byId("title").after(element("a", { href: "../../", class: "screen-only" }, "All monitors"));
listen();
settle();
moveOn();
