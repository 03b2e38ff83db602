// The tables of deciles and of every measure.

// Ties at a decile's bound are shared, which leaves fractions of events.
const rounded = (value) => amount(value < 10 ? value : Math.round(value));

const DECILE_COLUMNS = {
  flagged_share: ["Top", roundPercent],
  threshold: [lowIsPositive ? "Up to score" : "From score", (value) => score(turned(value))],
  events: ["Events", rounded],
  positives: ["Positives", rounded],
  response_rate: ["Response rate", percent],
  lift: ["Lift", times],
  cumulative_precision: ["Precision so far", percent],
  cumulative_recall: ["Recall so far", percent],
  cumulative_lift: ["Lift so far", times],
};

// In the user's own units, as a file must have it.
const savedValue = (name, value) => (value != null && name.endsWith("threshold") ? turned(value) : value);

function showDeciles({ deciles }) {
  const columns = Object.entries(DECILE_COLUMNS).map(([name, [title, write]]) => ({
    title,
    value: (row) => savedValue(name, deciles[name][row]),
    write,
  }));
  showTable("deciles", columns, [...deciles.events.keys()]);
}

function showMeasures(values) {
  const columns = [
    { title: "Measure", value: titleOf },
    { title: "Value", value: (name) => savedValue(name, values[name]), cell: (name) => written(name, values[name]) },
    { title: "Meaning", value: (name) => given.metrics[name].help },
    { title: "Formula", value: (name) => given.metrics[name].formula },
  ];
  const names = Object.keys(given.metrics).filter((name) => name in values);
  showTable("measures", columns, names, { attributes: (name) => ({ "data-metric": name }) });
}
