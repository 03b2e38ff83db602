// A period in a report, from the tallies of tally.py. It gives what detail.py gives, over bars rather than bins.
// Counts at each stop are exact. What rests on the order within a bar is close, and the AUC's bound says how close.

const known = (value) => (Number.isFinite(value) ? value : null);
const share = (part, whole) => (whole > 0 ? known(part / whole) : null);
const sumOf = (values) => values.reduce((sum, value) => sum + value, 0);
const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([k, v]) => [k, change(v)]));

// From what lies in each bar to what each stop flags.
function flaggedBy(bars) {
  const flagged = [...bars];
  for (let at = bars.length - 2; at >= 0; at--) flagged[at] += flagged[at + 1];
  return flagged;
}

// Of the steps from `first` up to `end`, or null if they have no events.
function sumsOf({ columns: { step = [], mistakes, pending, partial, ...columns } }, first, end) {
  const places = [...step.keys()].filter((at) => step[at] >= first && step[at] < end);
  if (!places.length) return null;
  const added = (column) => {
    const sums = [];
    for (const at of places) column[at].forEach((value, bar) => (sums[bar] = (sums[bar] ?? 0) + (value ?? NaN)));
    return sums;
  };
  return {
    ...mapValues(columns, added),
    mistakes: places.flatMap((at) => mistakes[at]),
    labels_pending: +places.some((at) => pending[at]),
    partial: places.map((at) => partial[at]).find(Boolean),
  };
}

// With DeLong's standard error, given each class's effective size.
function aucOf(positives, negatives, sizes = []) {
  const [tp, fp] = [positives, negatives].map(flaggedBy);
  const placements = [
    fp.map((n, at) => 1 - (n - negatives[at] / 2) / fp[0]),
    tp.map((p, at) => (p - positives[at] / 2) / tp[0]),
  ];
  const mean = (weights, of) => sumOf(weights.map((weight, at) => weight * of(at))) / sumOf(weights);
  const auc = mean(positives, (at) => placements[0][at]);
  const variances = [positives, negatives].map(
    (weights, side) => mean(weights, (at) => (placements[side][at] - auc) ** 2) / Math.max(sizes[side] - 1, 0),
  );
  return { roc_auc: known(auc), roc_auc_stderr: known(Math.sqrt(sumOf(variances))) };
}

function summaryOfBars(tally, sums) {
  const { positives, negatives, events, squared_weights, labels_pending, partial } = sums;
  const [tp, fp] = [positives, negatives].map(flaggedBy);
  const sizes = [tp[0], fp[0]].map((weight, side) =>
    tally.weighted ? share(weight ** 2, squared_weights[side]) : weight,
  );
  const untied = positives.map((weight, at) => (tally.tied[at] ? 0 : weight * negatives[at]));
  // A positive lies, on average, halfway through its bar; if the bar's scores tie, at its end.
  const precisions = positives.map((weight, at) => {
    const beyond = (inBar) => (tally.tied[at] ? 0 : (inBar - !tally.weighted) / 2);
    return weight && (weight * (tp[at] - beyond(weight))) / (tp[at] + fp[at] - beyond(weight + negatives[at]));
  });
  return withInterval({
    positives: events[0],
    negatives: events[1],
    unlabelled: events[2],
    effective_positives: sizes[0],
    effective_negatives: sizes[1],
    ...aucOf(positives, negatives, sizes),
    roc_auc_error_bound: share(sumOf(untied), 2 * tp[0] * fp[0]),
    average_precision: share(sumOf(precisions), tp[0]),
    ...(tally.reference && { score_psi: psiOf(tally, eventsInBars(sums)) }),
    labels_pending,
    partial,
  });
}

function ratesOf(positives, negatives) {
  const [tps, fps] = [positives, negatives].map(flaggedBy);
  const [P, N] = [tps[0], fps[0]];
  const rows = tps.map((tp, at) => {
    const fp = fps[at];
    const [fn, tn] = [P - tp, N - fp];
    return {
      ...{ tp, fp, tn, fn },
      precision: share(tp, tp + fp),
      recall: share(tp, P),
      specificity: share(tn, N),
      false_positive_rate: share(fp, N),
      accuracy: share(tp + tn, P + N),
      balanced_accuracy: known((tp / P + tn / N) / 2),
      f1: share(2 * tp, 2 * tp + fp + fn),
      mcc: share(tp * tn - fp * fn, Math.sqrt((tp + fp) * P * N * (tn + fn))),
      lift: share(tp * (P + N), (tp + fp) * P),
      flagged_share: share(tp + fp, P + N),
      unresolved_events: 0,
    };
  });
  return asColumns(rows);
}

const asColumns = (rows) =>
  Object.fromEntries(Object.keys(rows[0]).map((name) => [name, rows.map((row) => row[name])]));

// The highest stop that flags this share of the labelled events, and the positives among exactly so many.
function topOf({ tp, fp }, part) {
  const wanted = part * (tp[0] + fp[0]);
  const stop = Math.max(
    tp.findLastIndex((each, at) => each + fp[at] >= wanted),
    0,
  );
  const [above, all] = [stop + 1, stop].map((at) => ({ tp: tp[at] ?? 0, flagged: (tp[at] ?? 0) + (fp[at] ?? 0) }));
  return {
    stop,
    wanted,
    tp: above.tp + (all.tp - above.tp) * share(wanted - above.flagged, all.flagged - above.flagged),
  };
}

const tenthsOf = (stops) => Array.from({ length: 11 }, (_, tenth) => topOf(stops, tenth / 10));

function decilesOf(stops, baseRate) {
  const rows = tenthsOf(stops).map(({ stop, wanted, tp }, tenth, tenths) => {
    const [events, positives] = [wanted - tenths[tenth - 1]?.wanted, tp - tenths[tenth - 1]?.tp];
    return {
      ...{ flagged_share: tenth / 10, threshold: stops.threshold[stop], events, positives },
      response_rate: share(positives, events),
      lift: share(positives, events * baseRate),
      cumulative_precision: share(tp, wanted),
      cumulative_recall: share(tp, stops.tp[0]),
      cumulative_lift: share(tp, wanted * baseRate),
    };
  });
  return asColumns(rows.slice(1));
}

function calibrationOf(stops, { mean_scores }, { positives, negatives }) {
  const weights = positives.map((weight, at) => weight + negatives[at]);
  const scores = weights.map((weight, at) => weight * mean_scores[at]);
  const bounds = [
    ...tenthsOf(stops)
      .slice(1)
      .reverse()
      .map(({ stop }) => stop),
    weights.length,
  ];
  const rows = bounds.slice(1).map((end, at) => {
    const [weight, score, observed] = [weights, scores, positives].map((bars) => sumOf(bars.slice(bounds[at], end)));
    return { weight, predicted: share(score, weight), observed: share(observed, weight) };
  });
  return asColumns(rows);
}

// Each population that has any weight, in the wider bars between `edges`.
function regrouped({ threshold }, edges, bars) {
  const sums = edges.slice(1).map(() => 0);
  const barOf = (stop) =>
    Math.min(
      Math.max(
        edges.findLastIndex((edge) => edge <= threshold[stop]),
        0,
      ),
      sums.length - 1,
    );
  bars.forEach((weight, stop) => (sums[barOf(stop)] += weight));
  return sums;
}

function histogramOf(tally, populations) {
  const shares = (bars, all = sumOf(bars)) => regrouped(tally, tally.histogram.edges, bars).map((each) => each / all);
  const present = Object.entries(populations).filter(([, bars]) => bars && sumOf(bars) > 0);
  return { ...tally.histogram, shares: mapValues(Object.fromEntries(present), (bars) => shares(bars)) };
}

function inBars(...columns) {
  return columns[0].map((_, at) => sumOf(columns.map((column) => column?.[at] ?? 0)));
}

const eventsInBars = (sums) =>
  inBars(
    sums.positive_events ?? sums.positives,
    sums.negative_events ?? sums.negatives,
    sums.unlabelled_events ?? sums.unlabelled,
  );

function psiOf(tally, events) {
  const edges = [-Infinity, ...tally.reference.buckets, Infinity];
  const counts = [events, tally.reference.events].map((bars) => regrouped(tally, edges, bars));
  // Half an event in each bucket keeps an empty one finite.
  const padded = counts.map((own) => own.filter((_, at) => counts[0][at] || counts[1][at]).map((count) => count + 0.5));
  const [now, then] = padded.map((own) => own.map((count) => count / sumOf(own)));
  return sumOf(now.map((each, at) => (each - then[at]) * Math.log(each / then[at])));
}

function largestGap(...populations) {
  const [a, b] = populations.map(flaggedBy);
  return known(Math.max(...a.map((each, at) => Math.abs(each / a[0] - b[at] / b[0]))));
}

function addDrift(detail, tally, sums) {
  const { events: reference, positive_shares } = tally.reference;
  const now = eventsInBars(sums);
  const weights = positive_shares.some((each) => each != null)
    ? inBars(sums.positives, sums.negatives, sums.unlabelled)
    : now.map(() => 0);
  const expected = [(at) => positive_shares[at], (at) => 1 - positive_shares[at]].map((of) =>
    weights.map((w, at) => w * of(at)),
  );
  const { precision, recall } = ratesOf(...expected);
  Object.assign(detail.stops, { estimated_precision: precision, estimated_recall: recall });
  Object.assign(detail.values, {
    score_ks: largestGap(now, reference),
    drift_events: sumOf(now),
    estimated_roc_auc: aucOf(...expected).roc_auc,
  });
  detail.drift = { ...histogramOf(tally, { now, reference }), reference_events: sumOf(reference) };
}

// The ten worst of each class among those of the steps.
function worstOf(mistakes) {
  const worst = (label, sign) =>
    mistakes
      .filter((line) => line[0] === label)
      .sort((a, b) => sign * turned(a[1] - b[1]))
      .slice(0, 10);
  return [...worst("negative", -1), ...worst("positive", 1)];
}

function detailOfBars(tally, sums, summary) {
  const { threshold, place, configured, weighted, probabilities } = tally;
  const { positives, negatives, unlabelled } = sums;
  const stops = { threshold, place, ...ratesOf(positives, negatives) };
  const [P, N] = [stops.tp[0], stops.fp[0]];
  const bestF1 = stops.f1.lastIndexOf(Math.max(...stops.f1));
  const top = topOf(stops, given.goals.top_share);
  const values = {
    ...summary,
    ks: largestGap(positives, negatives),
    gini: summary.roc_auc == null ? null : 2 * summary.roc_auc - 1,
    log_loss: share(sums.losses?.[0], P + N),
    brier: share(sums.losses?.[1], P + N),
    base_rate: share(P, P + N),
    majority_accuracy: share(Math.max(P, N), P + N),
    label_coverage: share(summary.positives + summary.negatives, eventsOf(summary)),
    ...(P && { best_f1: stops.f1[bestF1], best_f1_threshold: threshold[bestF1] }),
    ...(P + N && { precision_at_top: top.tp / top.wanted, precision_at_top_threshold: threshold[top.stop] }),
    // goals.js finds these, wherever they are defined.
    ...(!(P + N) && { lowest_cost: null }),
    ...(!(P * N) && { recall_at_fpr: null }),
    ...(!P && { recall_at_precision: null }),
  };
  if (weighted) {
    const { precision, recall } = ratesOf(sums.positive_events, sums.negative_events);
    Object.assign(stops, { precision_by_count: precision, recall_by_count: recall });
    values.roc_auc_by_count = aucOf(sums.positive_events, sums.negative_events).roc_auc;
  }
  const detail = {
    ...{ values, stops, configured, weighted, probabilities, fromBars: true },
    round_thresholds: tally.histogram.edges,
    exact_goals: { max_fpr: [], min_precision: [] },
    histogram: histogramOf(tally, { positives, negatives, unlabelled }),
    calibration: calibrationOf(stops, tally, sums),
    deciles: decilesOf(stops, values.base_rate),
    mistakes: worstOf(sums.mistakes),
  };
  if (tally.reference) addDrift(detail, tally, sums);
  return detail;
}

// As `comparable` in content.py has it, from the summaries of the classes.
function classesOf({ events, matrix: cells, lists, labels_pending, partial }, summaries) {
  const judged = summaries.filter((each) => each.roc_auc != null);
  const mean = (name) => share(sumOf(judged.map((each) => each[name])), judged.length);
  const size = summaries.length;
  const matrix = lists[0] || !cells.length ? null : summaries.map((_, at) => cells.slice(at * size, (at + 1) * size));
  const means = ["roc_auc", "roc_auc_stderr", "roc_auc_error_bound", "effective_positives", "effective_negatives"];
  const values = {
    ...Object.fromEntries(means.map((name) => [name, mean(name)])),
    ...{ positives: events[0], negatives: 0, unlabelled: events[2], labels_pending, partial },
    macro_roc_auc: mean("roc_auc"),
    macro_average_precision: mean("average_precision"),
  };
  if (matrix) {
    const f1s = matrix.map((_, at) => ratesOfClass(matrix, at).f1).filter((each) => each != null);
    values.top1_accuracy = share(sumOf(matrix.map((row, at) => row[at])), sumOf(cells));
    values.macro_f1 = share(sumOf(f1s), f1s.length);
  }
  return { values, matrix };
}
