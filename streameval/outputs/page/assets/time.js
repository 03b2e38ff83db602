// AUC over time.

// `all` hardly moves, so a window that does stands in for it.
function historyWindow({ windows }, chosen) {
  return (chosen !== "all" && windows.includes(chosen) ? chosen : windows.find((name) => name !== "all")) ?? windows[0];
}

// `lines` holds [name, colour, series], the chosen series first.
function drawHistory(timeline, chosen, lines) {
  const window = historyWindow(timeline, chosen);
  const each = timeline.stride > 1 ? `; a point spans ${amount(timeline.stride)} steps` : "";
  fill(byId("history-about"), `window ${window}, with its 95% interval; times in UTC${each}`);
  const own = lines[0][2].history?.[window];
  const enough = own && timeline.ends_ms.length > 1;
  lines = enough ? lines.filter(([, , series]) => series?.history?.[window]) : [];
  legend("history-legend", lines);
  if (blank("history", enough ? "" : "No AUC to follow yet.")) return;

  const x = timeline.ends_ms.map((ms) => new Date(ms).toISOString());
  const traces = lines.map(([, colour, series], index) => {
    const y = series.history[window][0];
    // A file may skip empty steps; dots show where there is one. A lone point has no line to show it.
    const dot = given.content && y.length < 60 ? 4 : 0;
    const size = y.map((_, at) => (y[at - 1] == null && y[at + 1] == null ? 6 : dot));
    return {
      ...line(x, y, colour, { width: index ? 1.5 : 2.5 }),
      mode: "lines+markers",
      marker: { size, line: { width: 0 }, opacity: 1 },
      xhoverformat: "%Y-%m-%d %H:%M:%S",
    };
  });
  // At least 0.1 high, so that noise does not look like news.
  const seen = [...traces.flatMap((trace) => trace.y), ...own[1], ...own[2]].filter((value) => value != null);
  const [low, high] = [Math.min(...seen), Math.max(...seen)];
  const room = Math.max(0.01, (0.1 - (high - low)) / 2);
  const range = [Math.max(low - room, 0), Math.min(high + room, 1.002)];
  const first = x.findIndex((_, at) => at === x.length - 2 || traces.some((trace) => trace.y[at] != null));
  const nticks = byId("history").clientWidth > 480 ? 7 : 3;
  const time = { type: "date", range: [x[first], x.at(-1)], showgrid: false, tickangle: 0, nticks };
  draw("history", [band(x, own), ...traces.reverse()], time, { range });
}

// One polygon for each unbroken run, so that the band does not bridge a gap.
function band(x, [, low, high]) {
  const outline = [];
  let run = [];
  for (let at = 0; at <= x.length; at++) {
    if (low[at] != null) run.push(at);
    else if (run.length) {
      outline.push(...run.map((i) => [x[i], low[i]]), ...run.reverse().map((i) => [x[i], high[i]]), [null, null]);
      run = [];
    }
  }
  return {
    x: outline.map((point) => point[0]),
    y: outline.map((point) => point[1]),
    mode: "none",
    fill: "toself",
    fillcolor: `${style("accent")}2b`,
    hoverinfo: "skip",
  };
}
