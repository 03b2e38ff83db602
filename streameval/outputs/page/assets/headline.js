// The large figures. One that rests on the reference rather than on labels is always marked as an estimate.

const eventsOf = ({ positives, negatives, unlabelled }) => positives + negatives + unlabelled;

function tile(name, values, note, { title = titleOf(name), kind = "" } = {}) {
  const estimate = name.startsWith("estimated_");
  const figure = (estimate && values[name] != null ? "≈ " : "") + written(name, values[name]);
  return element(
    "div",
    { class: estimate ? "tile estimate" : "tile", title: helpOf(name), "data-metric": name },
    element("span", {}, title),
    element("b", { class: kind }, figure),
    element("small", {}, note),
  );
}

function showHeadline({ values, probabilities, weighted }, summary, champion) {
  const [low, high] = intervalOf(summary);
  const labelled = values.positives + values.negatives > 0;
  const beside = (name) => `${titleOf(name)} ${written(name, values[name])}`;
  const between = (write, from, to) =>
    from == null ? "Too few labels for an interval" : `95%: ${write(from)} to ${write(to)}`;
  const contest =
    values.roc_auc_difference != null &&
    tile("roc_auc_difference", values, between(signed, values.roc_auc_difference_low, values.roc_auc_difference_high), {
      title: "AUC vs champion",
      kind: verdict(summary),
    });
  const manner = values.roc_auc_paired ? "paired" : "unpaired";
  if (contest && champion) contest.append(element("small", {}, `against ${champion.model_name}, ${manner}`));
  const events = element(
    "div",
    { class: "tile" },
    element("span", {}, "Events"),
    element("b", {}, amount(eventsOf(values))),
    element("small", {}, `${amount(values.positives)} positive`),
  );
  fill(
    byId("headline"),
    tile("roc_auc", values, whyNoCurves(values) || between(decimal, low, high), { kind: isSmall(summary) ? "small" : "" }),
    contest,
    labelled && weighted && tile("roc_auc_by_count", values, "Without the weights"),
    values.unlabelled > 0 && values.estimated_roc_auc != null && tile("estimated_roc_auc", values, "Uses no labels"),
    labelled && tile("average_precision", values, beside("base_rate")),
    labelled && tile("ks", values, beside("gini")),
    labelled && tile("log_loss", values, probabilities ? beside("brier") : "Not probabilities"),
    events,
    values.unlabelled > 0 && tile("label_coverage", values, `${amount(values.unlabelled)} unlabelled`),
  );
}

function showEstimates(detail, stop) {
  const { values, stops } = detail;
  const at = (name) => tile(name, { [name]: stops[name][stop] }, `${lowIsPositive ? "up to" : "from"} ${score(stops.threshold[stop])}`);
  fill(
    byId("estimates"),
    tile("label_coverage", values, `${amount(values.unlabelled)} unlabelled`),
    tile("score_psi", values, psiInWords(detail)),
    tile("score_ks", values, `on ${amount(values.drift_events)} events`),
    tile("estimated_roc_auc", values, `measured: ${decimal(values.roc_auc)}`),
    at("estimated_precision"),
    at("estimated_recall"),
  );
}

function showDetail(summary, champion) {
  const drifts = Object.keys(detail.drift?.shares ?? {}).length > 0;
  byId("drift-row").hidden = !drifts;
  byId("deciles-card").hidden = byId("curves").hidden = !(detail.values.positives + detail.values.negatives);
  showHeadline(detail, summary, champion);
  showRemarks(detail, summary);
  if (drifts) explainDrift(detail);
  showDeciles(detail);
  followThreshold();
  for (const drawOne of [drawScores, drawCurves, drawCalibration, ...(drifts ? [drawDrift] : [])]) drawOne(detail);
  followThreshold(); // Again, for the marks on the charts.
}
