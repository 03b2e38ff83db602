// The prices and goals, which can be edited, and the operating points that follow from them.

// How each is written in its box, how typed text is read, and the most that it can be.
const PRICE = { write: String, read: numberIn, most: Infinity };
const SHARE = { write: (v) => roundPercent(v).slice(0, -1), read: (text) => numberIn(text.replace(/%?\s*$/, "%")), most: 1 };
const GOALS = { fp_cost: PRICE, fn_cost: PRICE, max_fpr: SHARE, min_precision: SHARE };

const costAt = ({ fp, fn }, stop) => fp[stop] * goal("fp_cost") + fn[stop] * goal("fn_cost");

// Named as the metrics are. Of equally good stops, the highest.
function operatingPoints({ stops, values, fromBars }) {
  const best = (merit) => {
    const merits = stops.threshold.map((_, stop) => merit(stop));
    return merits.lastIndexOf(Math.max(...merits));
  };
  const point = (name, value, stop) =>
    values[name] === null ? {} : { [name]: value, [`${name}_threshold`]: stops.threshold[stop] ?? null };
  const { tp, fp, tn, recall } = stops;
  const cheapest = best((stop) => -costAt(stops, stop));
  const quiet = best((stop) => (fp[stop] / (fp[stop] + tn[stop]) <= goal("max_fpr") ? tp[stop] : 0));
  const precise = best((stop) => (tp[stop] / (tp[stop] + fp[stop]) >= goal("min_precision") ? tp[stop] : 0));
  // A period that a file has added up comes without them.
  const edited = (...names) => fromBars || names.some((name) => goal(name) !== given.goals[name]);
  return {
    ...values,
    ...(edited("fp_cost", "fn_cost") && point("lowest_cost", costAt(stops, cheapest), cheapest)),
    ...(edited("max_fpr") && point("recall_at_fpr", recall[quiet], quiet)),
    ...(edited("min_precision") && point("recall_at_precision", recall[precise], tp[precise] ? precise : -1)),
  };
}

function showOperatingPoints({ stops, exact_goals }, points, current) {
  const titles = {
    best_f1: titleOf("best_f1"),
    lowest_cost: titleOf("lowest_cost"),
    recall_at_fpr: `${titleOf("recall_at_fpr")} ≤ ${roundPercent(goal("max_fpr"))}`,
    recall_at_precision: `${titleOf("recall_at_precision")} ≥ ${roundPercent(goal("min_precision"))}`,
    precision_at_top: `${titleOf("precision_at_top")} ${roundPercent(given.goals.top_share)}`,
  };
  // For any other goal, a slightly better threshold may lie between two stops.
  const goalOf = { recall_at_fpr: "max_fpr", recall_at_precision: "min_precision" };
  const isExact = (name) => exact_goals[goalOf[name]]?.includes(goal(goalOf[name])) ?? true;
  const thresholdOf = (name) => points[`${name}_threshold`];
  const button = (name) => {
    if (thresholdOf(name) == null) return score(null);
    const flagsNothing = stops.flagged_share[stops.threshold.indexOf(thresholdOf(name))] === 0;
    const text = flagsNothing ? "flag nothing" : score(thresholdOf(name));
    return element("button", { "aria-pressed": thresholdOf(name) === current }, text);
  };
  const figure = (name) => (isExact(name) || points[name] == null ? "" : "at least ") + written(name, points[name]);
  const columns = [
    { title: "Goal", value: (name) => titles[name] },
    { title: "Value", value: (name) => points[name], cell: figure },
    { title: "Threshold", value: (name) => savedValue("threshold", thresholdOf(name)), cell: button },
    { title: "Exact", value: (name) => +isExact(name), only: "csv" },
  ];
  const attributes = (name) => ({
    "data-metric": name,
    title: helpOf(name),
    ...(thresholdOf(name) != null && choosing({ threshold: thresholdOf(name) })),
  });
  showTable("operating", columns, Object.keys(titles), { attributes, fixed: true });
}

const boxOf = (name) => byId(name.replace("_", "-"));

function showGoals() {
  for (const [name, { write }] of Object.entries(GOALS)) showInBox(boxOf(name), write(goal(name)));
}

function listenToGoals() {
  for (const [name, { read, most }] of Object.entries(GOALS)) {
    const valid = (text, value = read(text)) => (value >= 0 && value <= most ? value : NaN);
    listenToBox(boxOf(name), "input", valid, (value) => choose({ [name]: value }));
  }
}
