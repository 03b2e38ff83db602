// The tables of segments, models, deciles and measures.

const MOST_ROWS = 100;

// Undefined AUCs go last.
function worstFirst(series, window) {
  const auc = (each) => each.summaries[window].roc_auc ?? 2;
  return series.filter((each) => each.summaries[window]).sort((a, b) => auc(a) - auc(b));
}

// `kind` is "model" or "segment".
function showStandings(kind, series, window, chosen) {
  const shown = series.slice(0, MOST_ROWS),
    summaries = shown.map((each) => each.summaries[window]);
  const lowest = Math.min(0.5, ...summaries.map((summary) => summary.interval[0] ?? summary.roc_auc ?? 1));
  const place = (auc) => `${(100 * (auc - lowest)) / (1 - lowest)}%`;
  const range = ({ roc_auc: auc, interval: [low, high] }) =>
    auc != null &&
    element(
      "span",
      {
        class: "range",
        title: `${decimal(low)} to ${decimal(high)}`,
        style: `--from: ${place(low ?? auc)}; --at: ${place(auc)}; --to: ${place(high ?? auc)}`,
      },
      element("i"),
      element("b"),
    );
  const extras = Object.entries({ roc_auc_difference: "vs champion", score_psi: "PSI" }).filter(([name]) =>
    summaries.some((summary) => summary[name] != null),
  );
  const rows = shown.map((each, index) => {
    const summary = summaries[index],
      name = each[`${kind}_name`];
    const extra = ([metric]) =>
      element(
        "span",
        { class: metric === "roc_auc_difference" ? verdict(summary) : "" },
        written(metric, summary[metric]),
      );
    return tableRow(
      [
        element("button", { title: name }, name),
        decimal(summary.roc_auc),
        range(summary),
        ...extras.map(extra),
        amount(eventsOf(summary)),
      ],
      { class: each[kind] === chosen[kind] ? "chosen" : "", ...choosing({ [kind]: each[kind] }) },
    );
  });
  fill(
    byId(`${kind}s`),
    table(["", titleOf("roc_auc"), "95% interval", ...extras.map(([, title]) => title), "Events"], rows),
    series.length > MOST_ROWS &&
      element("p", { class: "note" }, `The other ${amount(series.length - MOST_ROWS)} are in the menu.`),
  );
}

// Ties at a decile's bound are shared, which leaves fractions of events.
const rounded = (value) => amount(value < 10 ? value : Math.round(value));

const DECILE_COLUMNS = {
  flagged_share: ["Top", roundPercent],
  threshold: [lowIsPositive ? "Up to score" : "From score", score],
  events: ["Events", rounded],
  positives: ["Positives", rounded],
  response_rate: ["Response rate", percent],
  lift: ["Lift", times],
  cumulative_precision: ["Precision so far", percent],
  cumulative_recall: ["Recall so far", percent],
  cumulative_lift: ["Lift so far", times],
};

function showDeciles({ deciles }) {
  const columns = Object.entries(DECILE_COLUMNS);
  const rows = deciles.events.map((_, row) => tableRow(columns.map(([name, [, write]]) => write(deciles[name][row]))));
  fill(
    byId("deciles"),
    table(
      columns.map(([, [title]]) => title),
      rows,
    ),
  );
}

function showMeasures({ values }) {
  const rows = Object.entries(given.metrics)
    .filter(([name]) => name in values)
    .map(([name, { title, help, formula }]) => tableRow([title, written(name, values[name]), help, formula]));
  fill(byId("measures"), table(["Measure", "Value", "Meaning", "Formula"], rows));
}
