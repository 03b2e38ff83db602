// What the page says when the monitor has nothing, or nothing current, to show.

function healthNotice(health) {
  if (health && !health.ready) return `These figures may be behind: ${health.status}.`;
  return health?.caught_up === 0 && health.consumer_lag_records > 0
    ? `Catching up: ${amount(health.consumer_lag_records)} records are not counted yet.`
    : "";
}

const partialNotices = (segments, window) =>
  new Set(segments.map((each) => each.summaries[window]?.partial).filter(Boolean));

const pendingNotice = (summary) =>
  summary?.labels_pending ? "Labels are still coming for this period, so its figures may be biased and will change." : "";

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
