// Where a report gets its content: from itself. A period is worked out when it is chosen.

const unpacking = new Map();

// Undoes `_packed` in report.py.
function unpacked(text) {
  if (text && !unpacking.has(text)) {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
    unpacking.set(text, new Response(stream).json());
  }
  return unpacking.get(text);
}

const fromFile = {
  async content(choices) {
    const { content } = given,
      bounds = content.bounds_ms;
    const chosen = content.series.find(({ model, segment }) => model === choices.model && segment === choices.segment);
    if (chosen) Object.assign(chosen.details, await unpacked(chosen.packed_details));
    if (!choices.period) return content;
    const [from, to] = choices.period;
    const steps = stepsAround(bounds, from, to ?? Infinity);
    await addPeriod(periodName(choices), steps, chosen);
    if (choices.compare) {
      const [start, end] = steps.map((at) => bounds[at]);
      const back = choices.compare === "previous" ? end - start : comparedBy(choices);
      await addPeriod(earlierName(choices), stepsLike(bounds, start - back, end - back), chosen);
    }
    return content;
  },

  async track(series, window) {
    const tracks = (await unpacked(series.tracks)) ?? {};
    return tracks[window] ?? Object.values(tracks)[0] ?? { error: "to stay small, this file leaves it out" };
  },
};

// The first step of a span, and the one after its last. They are the same if it lies outside the file.
function stepsAround(bounds, from, to) {
  const end = bounds.findIndex((ms) => ms >= to);
  return [
    Math.max(
      bounds.findLastIndex((ms) => ms <= from),
      0,
    ),
    end < 0 ? Math.max(bounds.length - 1, 0) : end,
  ];
}

// By the nearest bounds, since months and local days differ in length.
function stepsLike(bounds, from, to) {
  const nearest = (ms) =>
    bounds.reduce((best, each, at) => (Math.abs(each - ms) < Math.abs(bounds[best] - ms) ? at : best), 0);
  return nearest(from) < nearest(to) ? [nearest(from), nearest(to)] : stepsAround(bounds, from, to);
}

// Gives the series that are on show their summaries under this name, and the chosen one its charts.
async function addPeriod(name, [first, end], chosen) {
  const { series: all, views, bounds_ms: bounds } = given.content;
  if (first >= end) {
    const range = `it covers ${spanInWords([bounds[0] ?? 0, bounds.at(-1) ?? 0])}`;
    return (views[name] = { span: null, remark: bounds.length ? range : "the report was made without --step" });
  }
  const span = [bounds[first], bounds[end]];
  const listed = all.filter(
    (each) => !each.segment || each.whole === chosen?.whole || each.segment === chosen?.segment,
  );
  const found = new Map(await Promise.all(listed.map(async (each) => [each, await periodOf(each, first, end, span)])));
  for (const [series, { summary }] of found) if (summary) series.summaries[name] = summary;

  const byIds = new Map(listed.map((each) => [each.model + each.segment, each]));
  for (const [series, { summary, tally, sums }] of found) {
    const champion = Object.values(series.summaries).find((each) => each.champion)?.champion;
    const rival = byIds.get(champion + series.segment)?.summaries[name];
    if (summary && rival) Object.assign(summary, { champion }, contestOf(summary, rival));
    if (sums?.matrix) addClasses(series, name, sums, listed, found);
    else if (sums && series === chosen) series.details[name] = detailOfBars(tally, sums, summary);
  }
  const lacking = listed.filter((each) => found.get(each).leftOut && !each.summaries[name]).length;
  const remark = lacking ? `to stay small, this file cannot add it up for ${amount(lacking)} series` : "";
  views[name] = { span, remark };
}

// One step's AUC is known exactly, even of a series that has no tally.
async function periodOf(series, first, end, [from, to]) {
  const tally = await unpacked(series.tally);
  const sums = tally && sumsOf(tally, first, end);
  const { bounds_ms: bounds, windows, views } = given.content;
  // Unpacking every track is slow, so it is done only if a point can be as long as this.
  const isShort = end - first === 1 || windows.some((name) => views[name].span?.reduce((a, b) => b - a) === to - from);
  const tracks = Object.values((isShort && bounds.length && (await unpacked(series.tracks))) || {});
  const exact = tracks.map((track) => pointOver(track, from, to)).find(Boolean);
  const added = sums && !sums.matrix && summaryOfBars(tally, sums);
  return { tally, sums, summary: (added || exact) && { ...added, ...exact }, leftOut: !tally };
}

// The summary of a model's classes follows from theirs.
function addClasses(series, name, sums, listed, found) {
  const own = listed.filter(
    (each) => each.whole === series.whole && each.segment === series.segment && each !== series,
  );
  if (!own.every((each) => found.get(each).sums)) return (found.get(series).leftOut = true);
  const { values, matrix } = classesOf(
    sums,
    own.map((each) => each.summaries[name]),
  );
  series.classes[name] = { values, matrix };
  series.summaries[name] = withInterval(values);
}
