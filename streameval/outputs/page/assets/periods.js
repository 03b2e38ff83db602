// A chosen period, and its comparison with an earlier one.

const COMPARED = ["roc_auc", "average_precision", "ks", "log_loss", "base_rate", "label_coverage"];
const COMPARED_AT_THRESHOLD = ["precision", "recall", "flagged_share"];

// In the content, a period has a name as a window does.
const periodName = ({ period: [from, to] }) => `${from}..${to ?? ""}`;
const comparedBy = ({ compare }) => (compare && compare !== "previous" ? durationIn(compare) : compare);
const earlierName = (choices) => `${periodName(choices)} ${comparedBy(choices)}`;

function spanInWords([from, to]) {
  const brief = (ms) => instant(ms).slice(0, from % 60_000 || to % 60_000 ? 19 : 16);
  return `${brief(from)} to ${brief(to).replace(brief(from).slice(0, 11), "")} UTC`;
}

const marginOf = (stderr, bound) => (stderr == null ? NaN : Z_95 * stderr + bound);

function withInterval(values) {
  const margin = marginOf(values.roc_auc_stderr, values.roc_auc_error_bound);
  return {
    ...values,
    interval: [Math.max(values.roc_auc - margin, 0), Math.min(values.roc_auc + margin, 1)].map(known),
  };
}

// One AUC less another, of different events or at least not known to be the same.
function contestOf(own, other) {
  if (own.roc_auc == null || other.roc_auc == null) return {};
  const stderr = Math.hypot(own.roc_auc_stderr ?? NaN, other.roc_auc_stderr ?? NaN);
  const margin = marginOf(stderr, own.roc_auc_error_bound + other.roc_auc_error_bound);
  const difference = own.roc_auc - other.roc_auc;
  return {
    roc_auc_difference: difference,
    roc_auc_difference_low: known(difference - margin),
    roc_auc_difference_high: known(difference + margin),
  };
}

// Coloured only if neither side is small, and the interval leaves out zero.
function changeOf(series, [earlier, later]) {
  const [before, after] = [series.summaries[earlier], series.summaries[later]];
  const contest = before && after ? contestOf(after, before) : {};
  const sure = contest.roc_auc_difference_low != null && !isSmall(before) && !isSmall(after);
  return { ...contest, kind: sure ? verdict(contest) : "", sure };
}

function showComparison(series, segments) {
  const names = choices.compare ? [earlierName(choices), periodName(choices)] : [];
  const views = names.map((name) => content.views[name]);
  byId("compare-row").hidden = !views[0] || !series.summaries[names[1]];
  if (byId("compare-row").hidden) return;
  const [before, after] = names.map((name) => series.summaries[name]);
  fill(byId("compare-about"), views[0].span && `with ${spanInWords(views[0].span)}`);
  const {
    roc_auc_difference: change,
    roc_auc_difference_low: low,
    roc_auc_difference_high: high,
    kind,
    sure,
  } = changeOf(series, names);
  fill(
    byId("compare-verdict"),
    !before && `There is nothing to compare with: ${views[0].remark || "that period has no events"}.`,
    change != null && element("b", { class: kind }, `AUC ${signed(change)}`),
    low != null && `, 95%: ${signed(low)} to ${signed(high)}. `,
    change != null &&
      (kind ? "That is beyond chance. " : sure ? "That may be chance. " : " There are too few labels to be sure. "),
    before?.labels_pending && "The earlier period's labels are still coming. ",
    before?.partial,
  );
  showChanges(before ? names.map((name, at) => figuresOf(series, name, [before, after][at], names[1])) : []);
  const changed = series.segment ? [] : segments.filter((each) => changeOf(each, names).roc_auc_difference != null);
  byId("compare-segments-card").hidden = !changed.length;
  if (changed.length) showChangedSegments(changed, names);
}

// Both periods are read at the threshold of the later one.
function figuresOf(series, name, summary, later) {
  const [own, shown] = [series.details[name], series.details[later]];
  const stop = own && shown && stopFor(own, shown.stops.threshold[stopFor(shown, choices.threshold)]);
  const rates = stop == null ? [] : COMPARED_AT_THRESHOLD.map((rate) => [rate, own.stops[rate][stop]]);
  return {
    ...summary,
    ...(own ?? series.classes?.[name])?.values,
    ...Object.fromEntries(rates),
    events: eventsOf(summary),
  };
}

function showChanges([before, after]) {
  const names = ["events", ...COMPARED, ...COMPARED_AT_THRESHOLD, ...OF_CLASSES];
  const rows = names.filter((name) => before?.[name] != null && after[name] != null);
  const side = (title, values) => ({
    title,
    value: (name) => values[name],
    cell: (name) => written(name, values[name]),
  });
  const change = (name) => after[name] - before[name];
  const signedChange = (name) =>
    (change(name) < 0 ? "−" : "+") + written(name, Math.abs(change(name))).replace("%", " pt");
  const title = (name) => (name === "events" ? "Events" : titleOf(name));
  const columns = [
    {
      title: "Measure",
      value: (name) => title(name) + (COMPARED_AT_THRESHOLD.includes(name) ? " at the threshold" : ""),
    },
    side("Earlier", before),
    side("This period", after),
    { title: "Change", value: change, cell: signedChange },
  ];
  byId("compare").hidden = !rows.length;
  showTable("compare", columns, rows, { fixed: true, attributes: (name) => ({ "data-metric": name }) });
}

function showChangedSegments(segments, names) {
  const changes = new Map(segments.map((each) => [each, changeOf(each, names)]));
  const rank = (each, { sure, roc_auc_difference_high } = changes.get(each)) => (sure ? roc_auc_difference_high : 9);
  const auc = (title, at) => ({ title, value: (each) => each.summaries[names[at]].roc_auc, write: decimal });
  const change = (each) => changes.get(each).roc_auc_difference;
  const button = (each) =>
    element(
      "button",
      {},
      element("bdi", {}, each.segment_name),
      !changes.get(each).sure && element("small", { class: "tag" }, "small"),
    );
  const columns = [
    { title: "Segment", value: (each) => each.segment_name, cell: button, kind: "text" },
    auc("Earlier", 0),
    auc("This period", 1),
    {
      title: "Change",
      value: change,
      cell: (each) => element("span", { class: changes.get(each).kind }, signed(change(each))),
    },
  ];
  const attributes = ({ segment }) => choosing({ segment });
  showTable(
    "compare-segments",
    columns,
    segments.sort((a, b) => rank(a) - rank(b)),
    { attributes, key: (each) => each.segment },
  );
}
