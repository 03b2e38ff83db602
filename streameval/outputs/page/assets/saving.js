// From the screen to a file, a slide or paper.

const PICTURE = { width: 880, height: 440, margin: 20, line: 22, density: 2 };

const headingOf = (part) => part.dataset.name ?? part.parentNode.querySelector("h2").firstChild.textContent.trim();

// What the figures are of, since a saved file is seen without the page around it.
const viewNames = () =>
  [...document.querySelectorAll("#choices :not([hidden]) > select")].map((menu) => menu.selectedOptions[0]?.text);

function offerToSave(part, extension, makeBlob) {
  const label = `Save "${headingOf(part)}" as ${extension.toUpperCase()}`;
  const button = element("button", { class: "save screen-only", title: label, "aria-label": label });
  button.append(extension.toUpperCase());
  button.onclick = async () => {
    const words = [headingOf(part), ...viewNames()].join(" ").match(/[\p{L}\p{M}\p{N}]+/gu);
    const download = `${[...words.join("-").toLowerCase()].slice(0, 60).join("")}.${extension}`;
    const href = URL.createObjectURL(await makeBlob());
    element("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  part.parentNode.classList.add("saves");
  part.before(button);
}

// The chart at a slide's size, under its heading and its legend. Users' text is painted here, and never by Plotly.
async function pictureOf(chart) {
  const { width, height, margin, line, density } = PICTURE;
  const plot = new Image();
  plot.src = await svgOf(chart, width, height);
  await plot.decode();
  const keys = [...(byId(`${chart.id}-legend`)?.children ?? [])];
  const top = margin + line * (keys.length ? 3 : 2);
  const canvas = element("canvas", { width: density * (width + 2 * margin), height: density * (top + height + margin) });
  const pen = canvas.getContext("2d");
  pen.fillStyle = style("card");
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.scale(density, density);
  pen.drawImage(plot, margin, top, width, height);

  // Each piece is [text, colour, font]. A line that is too long is narrowed to fit.
  const write = (row, pieces) => {
    const use = (font = "13px") => (pen.font = `${font} ${getComputedStyle(chart).fontFamily}`);
    const widths = pieces.map(([text, , font]) => use(font) && pen.measureText(text).width);
    const squeeze = Math.min(1, width / widths.reduce((a, b) => a + b));
    let x = margin;
    pieces.forEach(([text, colour, font], index) => {
      use(font);
      pen.fillStyle = colour;
      pen.fillText(text, x, margin + line * (row + 0.6), squeeze * widths[index]);
      x += squeeze * widths[index];
    });
  };
  const about = chart.parentNode.querySelector("h2 small")?.textContent ?? "";
  const mark = chart.point && `threshold ${byId("threshold").value}`;
  const caption = [given.title, ...viewNames(), byId("status").textContent, mark].filter(Boolean).join(" · ");
  write(0, [[`${headingOf(chart)}  `, style("text"), "600 17px"], [about, style("soft")]]);
  write(1, [[caption, style("soft")]]);
  const entry = (key) => [["■ ", getComputedStyle(key.firstChild).backgroundColor], [`${key.textContent}    `, style("text")]];
  if (keys.length) write(2, keys.flatMap(entry));
  return new Promise((resolve) => canvas.toBlob(resolve));
}

// Charts have sizes in pixels, and no script runs once the browser has laid out the paper. So the page takes a fixed
// width beforehand, and is drawn again at that.
for (const moment of ["beforeprint", "afterprint"]) {
  addEventListener(moment, () => {
    document.documentElement.classList.toggle("printing", moment === "beforeprint");
    if (content) show();
  });
}
