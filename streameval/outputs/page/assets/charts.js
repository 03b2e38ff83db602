// The only code that calls Plotly. It is given numbers and our own words, never a user's text.

const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const line = (x, y, colour, shape = {}) => ({
  x,
  y,
  mode: "lines",
  cliponaxis: false,
  line: { color: style(colour), width: 2, ...shape },
  hovertemplate: "%{x}, %{y:.3~f}<extra></extra>",
});
const guide = (x, y, dash = "dash") => ({
  ...line(x, y, "faint", { width: 1, dash }),
  hovertemplate: null,
  hoverinfo: "skip",
});

// A chart's element holds the plot, the area that its mark moves in, and a place for the reason why there is no plot.
function chartOf(id) {
  const chart = byId(id);
  if (!chart.firstChild) {
    const plot = element("div", { role: "img", "aria-label": `Chart: ${headingOf(chart)}` });
    const area = element("div", { class: "area" }, element("div", { class: "mark", hidden: "" }));
    chart.append(plot, area, element("p", { class: "empty" }));
    offerToSave(chart, "png", () => pictureOf(chart));
  }
  return chart;
}

for (const { id } of document.querySelectorAll(".chart")) chartOf(id);

// Says why there is no chart, if there is a reason, and returns it.
function blank(id, reason) {
  chartOf(id).classList.toggle("blank", Boolean(reason));
  fill(byId(id).lastChild, reason);
  return reason;
}

function draw(id, traces, x, y, moreLayout = {}) {
  const chart = chartOf(id);
  const axis = ({ title, ...more }) => ({
    title: { text: title ?? "", standoff: 6, font: { size: 12 } },
    fixedrange: true,
    zeroline: false,
    gridcolor: style("line"),
    ticklabelstandoff: 4,
    nticks: 6,
    ...more,
  });
  const [l, r, t, b] = ["left", "right", "top", "bottom"].map((side) => parseInt(style(side)));
  const layout = {
    width: chart.clientWidth,
    height: chart.clientHeight,
    margin: { l, r, t, b, autoexpand: false },
    xaxis: axis(x),
    yaxis: axis(y),
    showlegend: false,
    dragmode: false,
    barmode: "overlay",
    paper_bgcolor: style("card"),
    plot_bgcolor: style("card"),
    font: { family: getComputedStyle(chart).fontFamily, size: 11, color: style("soft") },
    hoverlabel: { bgcolor: style("card"), bordercolor: style("faint"), font: { color: style("text") } },
    ...moreLayout,
  };
  chart.ranges = [x.range, y.range];
  Plotly.react(chart.firstChild, traces, layout, { displayModeBar: false });
}

// The mark lies over the chart, so a drag moves it without a redraw. It is a dot, or with no height a line.
function moveMark(id, ...point) {
  const chart = byId(id),
    mark = chart.querySelector(".mark");
  mark.hidden = !chart.ranges || point.includes(null);
  mark.classList.toggle("dot", point.length > 1);
  chart.point = mark.hidden ? null : point;
  if (mark.hidden) return;
  point.forEach((value, index) => {
    const [low, high] = chart.ranges[index];
    mark.style.setProperty(["--x", "--y"][index], `${(100 * (value - low)) / (high - low)}%`);
  });
}

// As a data address, with the mark drawn in.
function svgOf({ firstChild: plot, point }, width, height) {
  const [x, y] = point ?? [],
    colour = style("text");
  const rule = { type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: colour, width: 2 } };
  const dot = { x: [x], y: [y], mode: "markers", cliponaxis: false, marker: { color: colour, size: 10 } };
  const data = [...plot.data, ...(y != null ? [dot] : [])];
  const shapes = [...(plot.layout.shapes ?? []), ...(point?.length === 1 ? [rule] : [])];
  return Plotly.toImage({ data, layout: { ...plot.layout, shapes } }, { format: "svg", width, height });
}

// `looks` gives each population's colour, and whether it is an outline or hangs below the axis.
function drawHistogram(id, { scale, places, ticks, shares }, looks) {
  const present = Object.keys(looks).filter((name) => shares[name]);
  legend(
    `${id}-legend`,
    present.map((name) => [capitalised(name), looks[name].colour]),
  );
  const widths = places.slice(1).map((place, bar) => place - places[bar]);
  const gap = 1 / byId(id).clientWidth;
  const traces = present.map((name) => {
    const { colour, outline, down } = looks[name];
    const y = shares[name].map((share) => (down ? -share : share));
    if (outline) return line(places, [...y, y.at(-1)], colour, { shape: "hv", width: 1.5 });
    const width = widths.map((each) => Math.max(each - gap, gap));
    return {
      type: "bar",
      x: places.slice(0, -1),
      y,
      width,
      offset: 0,
      marker: { color: style(colour), opacity: 0.8, line: { width: 0 } },
    };
  });
  const heights = traces.flatMap((trace) => trace.y);
  const [low, high] = [Math.min(0, ...heights), Math.max(0, ...heights)];
  const range = [1.05 * low, high + 0.1 * (high - low)];
  const step = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5].find((each) => range[1] - range[0] < 7 * each);
  const levels = Array.from({ length: 15 }, (_, index) => (index - 7) * step);
  const shown = ticks.filter((_, index) => byId(id).clientWidth > 480 || index % 2 === 0);
  draw(
    id,
    traces.map((trace) => ({ ...trace, hovertemplate: null, hoverinfo: "skip" })),
    {
      title: scale === "linear" ? "Score" : `Score, on a ${scale} scale`,
      range: [0, 1],
      showgrid: false,
      tickangle: 0,
      tickvals: shown.map(([place]) => place),
      ticktext: shown.map(([, value]) => tickText(value)),
    },
    { range, tickvals: levels, ticktext: levels.map((level) => roundPercent(Math.abs(level))) },
  );
}

function tickText(value) {
  if (tiny(value, 1e-4) || Math.abs(value) >= 1e6) return value.toExponential().replace("+", "");
  return value < 1 && tiny(1 - value, 5e-5) ? `1−${(1 - value).toExponential(0)}` : score(value);
}
