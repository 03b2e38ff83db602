// The charts of the chosen series.

// Each is two columns of the stops: across, and up.
const CURVES = {
  roc: ["false_positive_rate", "recall"],
  pr: ["recall", "precision"],
  gains: ["flagged_share", "recall"],
  lift: ["flagged_share", "lift"],
};

function whyNoCurves({ positives, negatives, unlabelled }) {
  if (positives && negatives) return "";
  if (positives || negatives) return `Only ${positives ? "positives" : "negatives"} so far; this needs both classes.`;
  return unlabelled ? "No event has a label yet." : "No events in this window.";
}

function drawCurves({ stops, values }) {
  const base = values.base_rate,
    diagonal = guide([0, 1], [0, 1]);
  const guides = {
    roc: [diagonal],
    pr: [guide([0, 1], [base, base])],
    gains: [diagonal, guide([0, base, 1], [0, 1, 1], "dot")],
    lift: [guide([0, 1], [1, 1])],
  };
  const axis = (name) => ({
    title: titleOf(name),
    ...(name === "lift"
      ? { range: [0, 1.05 * Math.max(...stops.lift)] }
      : { range: [0, 1.005], dtick: 0.25, tickformat: ".2~%" }),
  });
  for (const [id, [x, y]] of Object.entries(CURVES)) {
    if (blank(id, whyNoCurves(values))) continue;
    // Precision is undefined where nothing is flagged, and does not change along a straight line.
    const last = stops[y].findLast((value) => value != null);
    const curve = line(
      stops[x],
      stops[y].map((value) => value ?? last),
      "accent",
      { shape: id === "pr" ? "hv" : "linear" },
    );
    const hovertemplate = `From %{text}<br>${titleOf(x)} %{x}<br>${titleOf(y)} %{y}<extra></extra>`;
    draw(id, [...guides[id], { ...curve, text: stops.threshold.map(score), hovertemplate }], axis(x), axis(y));
  }
}

function drawCalibration({ calibration, probabilities, values }) {
  const reason = probabilities ? whyNoCurves(values) : "Some scores lie outside 0 to 1, so they are not probabilities.";
  if (blank("calibration", reason)) return;
  const filled = (column) => column.filter((_, bucket) => calibration.weight[bucket] > 0);
  const [x, y] = [filled(calibration.predicted), filled(calibration.observed)];
  const top = Math.min(1.1 * Math.max(...x, ...y), 1.005);
  // Square roots spread out points that crowd near 0, and unlike logarithms have a place for 0 itself.
  const crowded = x[x.length >> 1] < top / 8,
    stretch = crowded ? Math.sqrt : Number;
  const power = 10 ** Math.ceil(Math.log10(top));
  const levels = [0, ...[0.003, 0.01, 0.03, 0.1, 0.3, 1].map((each) => each * power).filter((each) => each > top / 70)];
  const ticks = crowded
    ? { tickvals: levels.map(stretch), ticktext: levels.map(roundPercent) }
    : { tickformat: ".3~p" };
  const range = [0, stretch(top)];
  const points = {
    ...line(x.map(stretch), y.map(stretch), "accent"),
    mode: "lines+markers",
    hovertemplate: "%{text}<extra></extra>",
    text: x.map((predicted, bucket) => `Predicted ${percent(predicted)}<br>Observed ${percent(y[bucket])}`),
  };
  draw(
    "calibration",
    [guide(range, range), points],
    { title: crowded ? "Mean score, on a square-root scale" : "Mean score", range, tickangle: 0, ...ticks },
    { title: "Observed positives", range, ...ticks },
  );
}

function drawScores({ histogram, values }) {
  if (blank("scores", Object.keys(histogram.shares).length ? "" : whyNoCurves(values) || "Every weight is 0.")) {
    return legend("scores-legend", []);
  }
  drawHistogram("scores", histogram, {
    positives: { colour: "positive" },
    negatives: { colour: "negative", down: true },
    unlabelled: { colour: "soft", outline: values.positives > 0 },
  });
}

function drawDrift({ drift }) {
  drawHistogram("drift", drift, { now: { colour: "accent" }, reference: { colour: "text", outline: true } });
}
