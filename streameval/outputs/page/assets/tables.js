// A table that sorts, filters and saves itself.
//
// A column has a `title`, and a `value` of each row, by which it is sorted and saved. On the screen, that goes through
// `write`, unless a `cell` is made from the row. It may have `help`, and be `only` for the "screen" or the "csv".

const ROWS_AT_A_TIME = 100;
const FILTER_FROM_ROWS = 11;
const collator = new Intl.Collator("en", { numeric: true });
const tables = new Map();

// `attributes` gives those of a row. Rows with a `key` hold still while in use. A `fixed` table has only one order.
function showTable(id, columns, rows, { attributes = () => ({}), key, fixed = false } = {}) {
  if (!tables.has(id)) tables.set(id, newTable(byId(id)));
  drawTable(Object.assign(tables.get(id), { columns, rows, attributes, key, fixed }));
}

function newTable(box) {
  const label = `Filter ${headingOf(box).toLowerCase()}`;
  const filter = element("input", { type: "search", class: "filter", placeholder: label, "aria-label": label });
  const table = { box, filter, sortedBy: null, direction: 0, most: ROWS_AT_A_TIME, keys: [] };
  box.before(filter);
  offerToSave(box, "csv", () => csvOf(table));
  filter.oninput = () => drawTable(table);
  // Rows that were held still take their places once they are let go.
  box.onmouseleave = () => drawTable(table);
  box.addEventListener("focusout", ({ relatedTarget }) => box.contains(relatedTarget) || setTimeout(drawTable, 0, table));
  box.addEventListener("click", ({ target }) => {
    const { sort, more } = target.closest("button")?.dataset ?? {};
    if (sort) {
      // Rising, falling, and then as it was given.
      table.direction = sort !== table.sortedBy ? 1 : table.direction > 0 ? -1 : 0;
      table.sortedBy = table.direction ? sort : null;
    }
    if (more) table.most += ROWS_AT_A_TIME;
    if (sort || more) drawTable(table);
  });
  return table;
}

// Those that pass the filter, in the chosen order. Undefined values go last either way.
function chosenRows({ columns, rows, filter, sortedBy, direction }) {
  const words = filter.value.toLowerCase().split(/\s+/);
  const texts = (row) => columns.map(({ value }) => value(row)).filter((value) => typeof value === "string");
  const found = rows.filter((row) => words.every((word) => !word || texts(row).join(" ").toLowerCase().includes(word)));
  const column = columns.find(({ title }) => title === sortedBy);
  if (!column) return found;
  return found.sort((first, second) => {
    const [a, b] = [column.value(first), column.value(second)];
    if (a == null || b == null) return (a == null) - (b == null);
    return direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
  });
}

// While a row has the keyboard's focus or lies under the mouse, figures change but no row moves.
function heldStill(table, rows) {
  const pointer = matchMedia("(hover: hover)").matches ? ", tbody:hover" : "";
  if (!table.box.querySelector(`tbody :focus-visible${pointer}`) || table.heldFor !== orderOf(table)) return rows;
  const places = new Map(table.keys.map((key, place) => [key, place]));
  const placeOf = (row) => places.get(table.key(row)) ?? places.size;
  return rows.sort((a, b) => placeOf(a) - placeOf(b));
}

const orderOf = ({ filter, sortedBy, direction }) => JSON.stringify([filter.value, sortedBy, direction]);

function drawTable(table) {
  const { box, filter, key, most } = table;
  const columns = table.columns.filter(({ only }) => only !== "csv");
  const rows = key ? heldStill(table, chosenRows(table)) : chosenRows(table);
  Object.assign(table, { keys: key ? rows.map(key) : [], heldFor: orderOf(table) });
  filter.hidden = !filter.value && (table.fixed || table.rows.length < FILTER_FROM_ROWS);

  const kinds = columns.map(({ write, cell, kind }) => kind ?? (write || cell ? "" : "text"));
  const head = columns.map(({ title, help, only }, index) => {
    const sorted = title === table.sortedBy && { "aria-sort": table.direction > 0 ? "ascending" : "descending" };
    const label = table.fixed || only || !title ? title : element("button", { "data-sort": title }, ...breakable(title));
    return element("th", { scope: "col", class: kinds[index], ...(help && { title: help }), ...sorted }, label);
  });
  const body = rows.slice(0, most).map((row) => {
    const cells = columns.map(({ value, write = asText, cell }, index) =>
      element("td", { class: kinds[index] }, cell ? cell(row) : write(value(row))),
    );
    return element("tr", { ...table.attributes(row), ...(key && { "data-key": key(row) }) }, ...cells);
  });
  const more = element("button", { "data-more": true, class: "screen-only" }, "Show more");
  const focused = box.querySelector("tbody tr:focus-within")?.dataset.key;
  fill(
    box,
    element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body)),
    rows.length > most && element("p", { class: "note" }, `${amount(most)} of ${amount(rows.length)} rows. `, more),
    !rows.length && filter.value && element("p", { class: "note" }, "No row matches."),
  );
  // The focus follows its row, if one above it has gone.
  const row = focused != null && [...box.querySelectorAll("tbody tr")].find((each) => each.dataset.key === focused);
  if (row && !row.matches(":focus-within")) row.querySelector("button, a")?.focus({ preventScroll: true });
}

// Every row that passes the filter, with every digit. As in `--format csv`, a quote keeps text from being a formula.
function csvOf(table) {
  const columns = table.columns.filter(({ only }) => only !== "screen");
  const field = (value) =>
    typeof value === "string"
      ? `"${value.replace(/^(?=[\t\r\n]|\s*([=+@]|-(?!\d+(\.\d+)?$)))/, "'").replaceAll('"', '""')}"`
      : (value ?? "");
  const lines = [columns.map(({ title }) => title), ...chosenRows(table).map((row) => columns.map((c) => c.value(row)))];
  // Without the byte order mark, Excel misreads all but ASCII.
  return new Blob(["\ufeff", ...lines.map((line) => `${line.map(field).join(",")}\r\n`)], { type: "text/csv" });
}
