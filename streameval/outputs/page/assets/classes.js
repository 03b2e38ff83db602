// A model with several classes: their summary, each against the rest, and which is taken for which.

const OF_CLASSES = ["macro_average_precision", "weighted_roc_auc", "top1_accuracy", "macro_f1", "multiclass_log_loss"];

// When each event is given its highest-scored class.
function ratesOfClass(matrix, at) {
  const [right, actual, predicted] = [matrix[at][at], sumOf(matrix[at]), sumOf(matrix.map((row) => row[at]))];
  return { precision: share(right, predicted), recall: share(right, actual), f1: share(2 * right, actual + predicted) };
}

function showClassesHeadline({ values }, summary) {
  const [low, high] = intervalOf(summary);
  const events = [element("span", {}, "Events"), element("b", {}, amount(eventsOf(summary)))];
  fill(
    byId("classes-headline"),
    tile("macro_roc_auc", values, low == null ? "" : `95%: within ${decimal(low)} to ${decimal(high)}`),
    ...OF_CLASSES.filter((name) => values[name] != null).map((name) => tile(name, values, "")),
    element("div", { class: "tile" }, ...events, element("small", {}, `${amount(values.unlabelled)} unlabelled`)),
  );
}

// `family` has the model's summary and its classes, all in the chosen segment.
function showClasses(family, name, chosen) {
  const whole = family.find((each) => each.target == null);
  const found = whole?.classes?.[name];
  const classes = family.filter((each) => each.target != null && each.summaries[name]);
  byId("classes-row").hidden = !classes.length;
  byId("classes-headline").hidden = !found || chosen !== whole;
  byId("classes-matrix-card").hidden = !found?.matrix;
  if (!classes.length) return;
  if (found && chosen === whole) showClassesHeadline(found, whole.summaries[name]);
  if (found?.matrix) showClassesMatrix(found.matrix);

  const metric = (metric) => ({
    title: titleOf(metric),
    help: helpOf(metric),
    value: (each) => each.summaries[name][metric],
    write: (value) => written(metric, value),
  });
  const ofMatrix = (rate) => ({
    title: titleOf(rate),
    help: "When each event is given its highest-scored class",
    value: ({ target }) => ratesOfClass(found.matrix, given.targets.indexOf(target))[rate],
    write: percent,
  });
  const button = ({ target, summaries }) =>
    element(
      "button",
      {},
      element("bdi", {}, target),
      isSmall(summaries[name]) && element("small", { class: "tag" }, "small"),
    );
  const columns = [
    { title: "Class", value: ({ target }) => target, cell: button, kind: "text" },
    metric("roc_auc"),
    { ...metric("average_precision"), kind: "roomy" },
    ...(found?.matrix ? ["precision", "recall"].map(ofMatrix) : []),
    { title: "Events", value: (each) => each.summaries[name].positives, write: amount },
  ];
  const attributes = (each) => ({ class: each === chosen ? "chosen" : "", ...choosing({ model: each.model }) });
  showTable("classes", columns, worstFirst(classes, name), { attributes, key: ({ model }) => model });
}

function showClassesMatrix(matrix) {
  const column = (title, predicted) => ({
    title,
    value: (actual) => matrix[actual][predicted],
    cell: (actual) => {
      const part = share(matrix[actual][predicted], sumOf(matrix[actual]));
      const colour = `--colour: var(--${actual === predicted ? "negative" : "positive"}); --share: ${Math.sqrt(part)}`;
      return element(
        "div",
        { style: colour, title: `${percent(part)} of this class` },
        amount(matrix[actual][predicted]),
      );
    },
  });
  const columns = [{ title: "Actual", value: (actual) => given.targets[actual] }, ...given.targets.map(column)];
  showTable("classes-matrix", columns, [...matrix.keys()], { fixed: true });
}
