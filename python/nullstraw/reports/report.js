"use strict";
// Only one page of a table is in the document at a time, so its size does not slow the browser.
const PAGE = 25;
// A cell with more characters than this may wrap.
const LONG = 30;
const collator = new Intl.Collator("en", { numeric: true });

function show(value, numeric) {
  if (value === null) return "";
  if (!numeric || typeof value === "string" || Number.isInteger(value)) return String(value);
  const size = Math.abs(value);
  if (size >= 1000) return value.toFixed(0);
  return size < 0.001 ? value.toExponential(2) : value.toPrecision(4);
}

function comparison({ values, numeric }, sign) {
  return (i, j) => {
    const a = values[i], b = values[j];
    // Gaps go last in either direction.
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (numeric ? Number(a) - Number(b) || 0 : collator.compare(a, b));
  };
}

function setUp(box) {
  const find = (selector) => box.querySelector(selector);
  const columns = JSON.parse(find("script").textContent);
  const order = Array.from(columns[0].values.keys());
  const searched = columns.filter((column, i) => i === 0 || !column.numeric);
  let rows = order, start = 0;

  function draw() {
    const body = find("tbody");
    body.replaceChildren();
    for (const row of rows.slice(start, start + PAGE)) {
      const line = body.insertRow();
      for (const { values, numeric } of columns) {
        const cell = line.insertCell();
        cell.textContent = show(values[row], numeric);
        cell.classList.toggle("numeric", numeric);
        cell.classList.toggle("long", cell.textContent.length > LONG);
      }
    }
    const end = Math.min(start + PAGE, rows.length);
    const [from, to, total] = [start + 1, end, rows.length].map((n) => n.toLocaleString("en"));
    find("[role=status]").textContent = end ? `${from}–${to} of ${total}` : "No rows";
    find(".previous").disabled = start === 0;
    find(".next").disabled = end === rows.length;
  }

  function filter() {
    const wanted = find("input").value.trim().toLowerCase();
    const matches = (row) =>
      searched.some(({ values }) => String(values[row] ?? "").toLowerCase().includes(wanted));
    rows = wanted ? order.filter(matches) : order;
    start = 0;
    draw();
  }

  for (const column of columns) {
    const heading = find("thead tr").appendChild(document.createElement("th"));
    const button = heading.appendChild(document.createElement("button"));
    heading.classList.toggle("numeric", column.numeric);
    button.textContent = column.name;
    button.onclick = () => {
      const ascending = heading.getAttribute("aria-sort") !== "ascending";
      for (const other of box.querySelectorAll("th")) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      order.sort(comparison(column, ascending ? 1 : -1));
      filter();
    };
  }
  find("input").oninput = filter;
  find(".previous").onclick = () => { start -= PAGE; draw(); };
  find(".next").onclick = () => { start += PAGE; draw(); };
  find(".controls").hidden = order.length <= PAGE;
  draw();
}

document.querySelectorAll(".table").forEach(setUp);
