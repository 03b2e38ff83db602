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

// The cost at each stop; the one figure worked out here, because its prices can be edited.
function costs({ stops }) {
  const prices = [byId("fp-cost"), byId("fn-cost")];
  if (!prices.every((input) => input.value && input.validity.valid)) return [];
  return stops.fp.map((fp, stop) => fp * prices[0].valueAsNumber + stops.fn[stop] * prices[1].valueAsNumber);
}

function showThreshold(detail, stop, wanted) {
  const { stops, values, configured } = detail,
    threshold = stops.threshold[stop];
  const labelled = values.positives + values.negatives > 0;
  byId("slider").value = stops.place[stop];
  byId("slider").setAttribute("aria-valuetext", score(threshold));
  if (!byId("threshold").dataset.typing) byId("threshold").value = turned(threshold);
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

  const cell = (name, words, kind = "") =>
    element("td", { class: kind }, element("b", { id: name }, amount(stops[name][stop])), element("small", {}, words));
  const actual = (title, colour, ...cells) =>
    element("tr", { style: `--colour: var(--${colour})` }, element("th", { scope: "row" }, title), ...cells);
  fill(
    byId("matrix"),
    table(
      ["Actual", "Not flagged", "Flagged"],
      [
        actual("Positive", "positive", cell("fn", "FN, missed"), cell("tp", "TP, caught", "right")),
        actual("Negative", "negative", cell("tn", "TN, passed", "right"), cell("fp", "FP, false alarms")),
      ],
    ),
  );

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

  const cost = labelled ? costs(detail) : [];
  fill(byId("cost"), amount(cost[stop]));
  showOperatingPoints(detail, cost, threshold);
}

function showOperatingPoints({ stops, values }, cost, current) {
  const cheapest = cost.lastIndexOf(Math.min(...cost));
  const found = { ...values, lowest_cost: cost[cheapest], lowest_cost_threshold: stops.threshold[cheapest] };
  const titles = {
    best_f1: titleOf("best_f1"),
    lowest_cost: titleOf("lowest_cost"),
    recall_at_fpr: `${titleOf("recall_at_fpr")} ≤ ${roundPercent(given.goals.max_fpr)}`,
    recall_at_precision: `${titleOf("recall_at_precision")} ≥ ${roundPercent(given.goals.min_precision)}`,
    precision_at_top: `${titleOf("precision_at_top")} ${roundPercent(given.goals.top_share)}`,
  };
  const rows = Object.entries(titles).map(([name, title]) => {
    const threshold = found[`${name}_threshold`],
      reached = threshold != null;
    const button = reached
      ? element("button", { "aria-pressed": threshold === current }, score(threshold))
      : score(null);
    return tableRow([title, written(name, found[name]), button], {
      "data-metric": name,
      title: helpOf(name),
      ...(reached && choosing({ threshold })),
    });
  });
  fill(byId("operating"), table(["Goal", "Value", "Threshold"], rows));
}

function followThreshold() {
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
  area.onpointerdown = (event) => {
    if (event.button) return;
    dragging = true;
    area.setPointerCapture(event.pointerId);
    area.onpointermove(event);
  };
  area.onpointermove = ({ clientX }) => {
    const { left, width } = area.getBoundingClientRect();
    if (dragging) slideTo((clientX - left) / width);
  };
  for (const end of ["pointerup", "pointercancel", "blur"]) addEventListener(end, () => (dragging = false));
  if (lowIsPositive) {
    typed.labels[0].textContent = "Flag scores up to";
    byId("deciles-order").textContent = "lowest";
  }
  typed.oninput = () => (typed.dataset.typing = "yes");
  typed.onchange = () => {
    delete typed.dataset.typing;
    choose({ threshold: typed.value ? turned(typed.valueAsNumber) : null });
  };
  typed.onblur = () => delete typed.dataset.typing;
  byId("fp-cost").oninput = byId("fn-cost").oninput = followThreshold;
  byId("fp-cost").value = given.goals.fp_cost;
  byId("fn-cost").value = given.goals.fn_cost;
}
