// What the page says when the monitor has nothing, or nothing current, to show.

function healthNotice(health) {
  if (health && !health.ready) return `These figures may be behind: ${health.status}.`;
  if (health?.caught_up !== 0) return "";
  const lag = health.consumer_lag_records;
  return `Catching up: ${lag > 0 ? amount(lag) : "some"} records are not counted yet.`;
}

const partialNotices = (segments, window) =>
  new Set(segments.map((each) => each.summaries[window]?.partial).filter(Boolean));

const pendingNotice = (summary) =>
  summary?.labels_pending
    ? "Labels are still coming for this period, so its figures may be biased and will change."
    : "";

function waitingNotice({ rejected }) {
  const reasons = Object.entries(rejected ?? {}).map(([reason, count]) => `${reason} (${amount(count)})`);
  if (!reasons.length) return "No events yet. This page fills in when they come.";
  return `No events yet, but records were rejected: ${reasons.join(", ")}. "streameval check" shows how they are read.`;
}

function outageNotice(answer, content) {
  const kept = content?.series.length ? " The figures below are the last that it gave." : "";
  if (answer?.error && !answer.role) return `The monitor refused: ${answer.error}.${kept}`;
  if (!answer?.role) return `Cannot reach the monitor; trying again.${kept}`;
  if (answer.role !== "counter") return `The monitor has no results just now (${answer.error}).${kept}`;
  return `This replica is not the aggregator: it only counts. Open the one where streameval_aggregator is 1.${kept}`;
}

// Why the chosen series has no charts in the window or period of this name. Nothing else is shown in their place.
function absenceNotice({ total, series }, name) {
  const { remark } = content.views[name] ?? {};
  const limit = remark
    ? `${series.summaries[name] ? "About this period" : "There are no results for this period"}: ${remark}.`
    : "";
  const retired = given.content ? "" : " It may have been retired. Choose another, or a past period on its chart.";
  if (total.absent) return `There is no model "${total.model_name}" here.${retired}`;
  if (series.absent) return `"${total.model_name}" has no segment "${series.segment_name}". Choose another.`;
  if (!content.views[name]) return `There is no window "${name}" here. Choose another.`;
  if (series.details[name] || series.classes?.[name]) return limit;
  if (!series.summaries[name]) return limit || `No events in this ${choices.period ? "period" : "window"}.`;
  const remedy = choices.period ? "--where, --from and --to" : "--where";
  return `To stay small, this file has charts only for totals and the worst segments. Use ${remedy} to report on this one.`;
}

const flawsNotice = (flaws) =>
  flaws.length ? `Left out of the address, since it makes no sense: ${flaws.join(", ")}.` : "";
