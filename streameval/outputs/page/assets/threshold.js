// All that follows the threshold. It rests only on a stop, whose counts and rates were worked out beforehand.

const RATES = [
  "precision",
  "recall",
  "specificity",
  "false_positive_rate",
  "flagged_share",
  "lift",
  "f1",
  "mcc",
  "accuracy",
  "balanced_accuracy",
];
const SWIPE_PIXELS = 8;
const KEY_STEPS = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -20,
  PageUp: 20,
  Home: -Infinity,
  End: Infinity,
};

// The stop at or below the user's threshold. Until there is one: a configured threshold among the scores, or best F1.
function stopFor({ stops, configured, histogram: { edges }, values }, wanted) {
  wanted ??= configured.find((each) => each >= edges[0] && each <= edges.at(-1));
  wanted ??= values.best_f1_threshold ?? edges[edges.length >> 1];
  return Math.max(
    stops.threshold.findLastIndex((each) => each <= wanted),
    0,
  );
}

// The two ends flag everything and nothing, even if some scores lie beyond the axis.
function thresholdNear({ stops }, place) {
  if (place <= 0 || place >= 1) return stops.threshold.at(place <= 0 ? 0 : -1);
  const distances = stops.place.map((each) => Math.abs(each - place));
  return stops.threshold[distances.indexOf(Math.min(...distances))];
}

// Whether `wanted`, which is no stop, flags the same events as the stop below it, because none lie between.
function countsAlike({ stops }, stop, wanted) {
  const next = wanted < stops.threshold[stop] ? stop : Math.min(stop + 1, stops.threshold.length - 1);
  return ["tp", "fp", "estimated_recall", "estimated_precision"].every((name) => stops[name]?.[stop] === stops[name]?.[next]);
}

// The next round threshold up or down, or where there is none, the next stop.
function thresholdBeside({ stops, round_thresholds }, threshold, up) {
  const beside = (all) => (up ? all.find((each) => each > threshold) : all.findLast((each) => each < threshold));
  return beside(round_thresholds) ?? beside(stops.threshold) ?? threshold;
}

const thresholdShown = (detail, wanted, stop = stopFor(detail, wanted)) =>
  wanted != null && countsAlike(detail, stop, wanted) ? wanted : detail.stops.threshold[stop];

function showThreshold(detail, stop, wanted) {
  const { stops, values, configured } = detail,
    threshold = thresholdShown(detail, wanted);
  const labelled = values.positives + values.negatives > 0;
  byId("slider").value = stops.place[stop];
  byId("slider").setAttribute("aria-valuetext", score(threshold));
  showInBox(byId("threshold"), score(threshold));
  moveMark("scores", stops.place[stop]);
  for (const [id, [x, y]] of Object.entries(CURVES)) moveMark(id, stops[x][stop], stops[y][stop]);

  const chip = (each) => ({
    ...choosing({ threshold: each }),
    title: "A configured threshold",
    "aria-pressed": each === threshold,
  });
  fill(byId("configured"), ...configured.map((each) => element("button", chip(each), score(each))));
  const unresolved = stops.unresolved_events[stop];
  fill(
    byId("threshold-note"),
    wanted != null &&
      wanted !== threshold &&
      `Counted at ${score(threshold)}; there are no exact counts at ${score(wanted)}. `,
    unresolved > 0 &&
      `${amount(unresolved)} flagged events may lie just ${lowIsPositive ? "above" : "below"} it: they were counted before it was configured. `,
    detail.weighted && "Counts are weighted.",
  );

  showMatrix(stops, stop);

  const rate = (name, value) =>
    element(
      "div",
      { title: helpOf(name), "data-metric": name },
      element("dt", {}, titleOf(name)),
      element("dd", {}, written(name, value)),
    );
  const rates = RATES.map((name) => rate(name, stops[name][stop]));
  rates.splice(RATES.indexOf("accuracy") + 1, 0, rate("majority_accuracy", values.majority_accuracy));
  const byCount = detail.weighted ? ["precision_by_count", "recall_by_count"] : [];
  rates.push(rate("base_rate", values.base_rate), ...byCount.map((name) => rate(name, stops[name][stop])));
  fill(byId("rates"), ...rates);

  fill(byId("cost"), amount(labelled ? costAt(stops, stop) : null));
  const points = operatingPoints(detail);
  showOperatingPoints(detail, points, threshold);
  showMeasures(points);
}

function showMatrix(stops, stop) {
  const words = { tp: "TP, caught", fn: "FN, missed", fp: "FP, false alarms", tn: "TN, passed" };
  const column = (title, side) => ({
    title,
    value: (row) => stops[row[side]][stop],
    cell: ({ [side]: name }) =>
      element(
        "div",
        { class: name.startsWith("t") ? "right" : "" },
        element("b", { id: name }, amount(stops[name][stop])),
        element("small", {}, words[name]),
      ),
  });
  const columns = [{ title: "Actual", value: ([actual]) => capitalised(actual) }, column("Not flagged", 1), column("Flagged", 2)];
  const rows = [
    ["positive", "fn", "tp"],
    ["negative", "tn", "fp"],
  ];
  showTable("matrix", columns, rows, { fixed: true, attributes: ([actual]) => ({ style: `--colour: var(--${actual})` }) });
}

function followThreshold() {
  showGoals();
  if (!detail) return;
  const stop = stopFor(detail, choices.threshold);
  showThreshold(detail, stop, choices.threshold);
  if (detail.drift) showEstimates(detail, stop);
}

function listenToThreshold() {
  const slider = byId("slider"),
    typed = byId("threshold"),
    area = byId("scores").querySelector(".area");
  const slideTo = (place) => choose({ threshold: thresholdNear(detail, place) });
  slider.oninput = () => slideTo(slider.valueAsNumber);
  slider.onkeydown = (event) => {
    if (!(event.key in KEY_STEPS)) return;
    event.preventDefault();
    const all = detail.stops.threshold,
      stop = stopFor(detail, choices.threshold) + KEY_STEPS[event.key];
    choose({ threshold: all[Math.min(Math.max(stop, 0), all.length - 1)] });
  };
  slider.onpointerdown = () => (dragging = true);
  let slid = false;
  const slideToPointer = ({ clientX }) => {
    slid = true;
    const { left, width } = area.getBoundingClientRect();
    slideTo((clientX - left) / width);
  };
  // A finger may have come to scroll, so it moves the threshold only by a tap or once it has gone sideways.
  let start;
  area.onpointerdown = (event) => {
    if (event.button) return;
    start = event;
    area.setPointerCapture(event.pointerId);
    slid = false;
    dragging = event.pointerType === "mouse";
    if (dragging) slideToPointer(event);
  };
  area.onpointermove = (event) => {
    if (!area.hasPointerCapture(event.pointerId)) return;
    const [across, down] = [event.clientX - start.clientX, event.clientY - start.clientY].map(Math.abs);
    dragging ||= across > Math.max(down, SWIPE_PIXELS);
    if (dragging) slideToPointer(event);
  };
  // A tap. After a drag the threshold stays, although a refresh may have brought a stop nearer to the pointer.
  area.onclick = (event) => {
    if (!slid) slideToPointer(event);
  };
  for (const end of ["pointerup", "pointercancel", "blur"]) addEventListener(end, () => (dragging = false));
  if (lowIsPositive) {
    typed.labels[0].textContent = "Flag scores up to";
    byId("deciles-order").textContent = "lowest";
  }
  listenToBox(typed, "change", numberIn, (value) => choose({ threshold: value == null ? null : turned(value) }));
  typed.onkeydown = (event) => {
    if (!["ArrowUp", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    const up = (event.key === "ArrowUp") !== lowIsPositive;
    const typedValue = turned(numberIn(typed.value));
    const from = Number.isNaN(typedValue) ? thresholdShown(detail, choices.threshold) : typedValue;
    stopTyping(typed);
    choose({ threshold: thresholdBeside(detail, from, up) });
  };
  listenToGoals();
}
