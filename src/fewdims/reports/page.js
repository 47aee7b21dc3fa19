// Charts are redrawn to fit their section. Tables sort, search, and print in blocks that fit the paper.

const EMBEDDING = {
  renderer: "canvas",
  actions: {export: true, source: false, compiled: false, editor: false},
  scaleFactor: 2,
};
const LEAST_SCALE = 0.4;
const ROWS_AT_ONCE = 200, MOST_PRINTED = 1000, PAPER_WIDTH = 670;

window.devicePixelRatio = 2; // Canvases print sharply from any screen.

function* viewsOf(spec) {
  yield spec;
  for (const view of spec.layer ?? spec.hconcat ?? spec.vconcat ?? spec.concat ?? []) yield* viewsOf(view);
  if (spec.spec) yield* viewsOf(spec.spec);
}

// Change a specification to take less width, in the way that costs its reader least.
function narrow(spec, width, room) {
  const views = [...viewsOf(spec)];
  if (spec.facet) {
    spec.columns = Math.max(1, Math.floor(spec.columns * room / width));
  } else if (spec.hconcat && room < 0.85 * width) {
    spec.vconcat = spec.hconcat;
    delete spec.hconcat;
  } else if (!spec.config.legend.orient && room < 0.85 * width) {
    Object.assign(spec.config.legend, {orient: "bottom", columns: 3, direction: "horizontal"});
  } else {
    const plots = views.filter(view => view.width).map(view => view.width);
    const total = spec.hconcat ? plots.reduce((sum, one) => sum + one) : Math.max(...plots);
    const scale = Math.max(1 - (width - room + 4) / total, LEAST_SCALE);
    for (const view of views) {
      if (view.width) view.width *= scale;
      // A plot that zooms keeps its proportions, but a line for each name needs its height.
      if (typeof view.height == "number" && spec.params?.some(one => one.bind == "scales")) view.height *= scale;
      for (const step of view.transform ?? []) if (step.filter?.field == "least_scale") step.filter.lte *= scale;
    }
  }
}

function roomFor(place) {
  const section = place.closest("section");
  const margin = parseFloat(getComputedStyle(place.closest("figure")).marginRight);
  return section.clientWidth - 2 * parseFloat(getComputedStyle(section).paddingLeft) - margin;
}

async function draw(chart) {
  const room = roomFor(chart.place), spec = JSON.parse(chart.text);
  if (chart.room == room || chart.wholeWidth <= Math.min(room, chart.room)) return chart;
  const isGallery = [...viewsOf(spec)].some(view => view.mark?.type == "image");
  chart.place.classList.toggle("gallery", isGallery);
  chart.room = room;
  for (let attempt = 0; attempt < 4; attempt++) {
    chart.finalize?.();
    const {view, finalize} = await vegaEmbed(chart.place, spec, EMBEDDING);
    const width = chart.place.querySelector("canvas").offsetWidth;
    Object.assign(chart, {view, finalize, wholeWidth: chart.wholeWidth ?? width});
    if (width <= room || isGallery) break;
    narrow(spec, width, room);
  }
  return chart;
}

const allCharts = [...document.querySelectorAll(".chart")].map(place => ({place, text: place.textContent}));
const drawAll = () => Promise.all(allCharts.map(chart => draw(chart).catch(error => {
  chart.place.textContent = `This chart could not be drawn: ${error.message}`;
  chart.place.className = "caution";
})));
window.drawn = drawAll();
let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => { window.drawn = window.drawn.then(drawAll); }, 150);
});

const collator = new Intl.Collator("en", {numeric: true});

// Blank cells come last either way.
function compare(first, second, sign) {
  if (!first.text || !second.text) return !first.text - !second.text;
  const difference = first.number - second.number;
  return sign * (Number.isNaN(difference) ? collator.compare(first.text, second.text) : difference);
}

function enliven(figure) {
  const table = figure.querySelector("table"), body = table.tBodies[0], headers = [...table.rows[0].cells];
  const search = figure.querySelector("input"), scroller = figure.querySelector(".scrolls");
  const everyRow = [...body.rows];
  let rows = everyRow, matches = rows, count = ROWS_AT_ONCE;

  function show() {
    const shown = new Set(matches.slice(0, count));
    for (const row of rows) row.hidden = !shown.has(row);
    const total = `${rows.length.toLocaleString("en")} rows`;
    const found = matches.length < rows.length ? `${matches.length.toLocaleString("en")} of ${total}` : total;
    if (search) figure.querySelector("output").value = found;
  }

  function filter() {
    const words = (search?.value ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const textsOf = row => [...row.cells].map(cell => cell.textContent.trim().toLowerCase());
    matches = words.length ? rows.filter(row => {
      const texts = textsOf(row);
      // A whole number finds row 294, and not the score 0.294.
      const finds = word => texts.some((text, at) =>
        /^\d+$/.test(word) && !headers[at].matches(".text") ? text.replaceAll(",", "") == word : text.includes(word));
      return words.every(finds);
    }) : rows;
    count = ROWS_AT_ONCE;
    scroller.scrollTop = 0;
    show();
  }

  // A third click restores the first order.
  function sort(header) {
    const order = {ascending: "descending", descending: null}[header.getAttribute("aria-sort")];
    for (const other of headers) other.removeAttribute("aria-sort");
    rows = everyRow;
    if (order !== null) {
      header.setAttribute("aria-sort", order ?? "ascending");
      const keyed = rows.map(row => {
        const text = row.cells[header.cellIndex].textContent.trim();
        return {row, text, number: Number(text.replace(/[,%]/g, "").replace(/^(-?)inf$/, "$1Infinity"))};
      });
      rows = keyed.sort((first, second) => compare(first, second, order ? -1 : 1)).map(({row}) => row);
    }
    for (const row of rows) body.append(row);
    filter();
  }

  // Paper cannot scroll, so a wide table is printed as several, each with the names of the rows.
  function print() {
    const printed = Object.assign(document.createElement("div"), {className: "printed"});
    const shown = matches.length > MOST_PRINTED ? matches.slice(0, 50) : matches;
    const names = [...Array(Number(table.dataset.names)).keys()];
    const widths = headers.map((header, at) => {
      const longestWord = Math.max(...header.textContent.split(" ").map(word => word.length));
      const longestCell = Math.max(0, ...shown.map(row => row.cells[at].textContent.length));
      return 16 + 6.4 * Math.max(longestWord, Math.min(longestCell, 30));
    });
    const blocks = [[...names]];
    for (let at = names.length; at < headers.length; at++) {
      const width = [...blocks.at(-1), at].reduce((sum, column) => sum + widths[column], 0);
      if (width > PAPER_WIDTH && blocks.at(-1).length > names.length) blocks.push([...names]);
      blocks.at(-1).push(at);
    }
    for (const columns of blocks) {
      const block = printed.appendChild(document.createElement("table"));
      const copy = (row, part) => part.insertRow().append(...columns.map(at => row.cells[at].cloneNode(true)));
      copy(table.rows[0], block.createTHead());
      for (const button of block.querySelectorAll("button")) button.replaceWith(button.textContent);
      const part = block.createTBody();
      for (const row of shown) copy(row, part);
    }
    if (shown.length < rows.length) {
      printed.append(`${shown.length} of ${rows.length.toLocaleString("en")} rows are printed.`);
    }
    figure.querySelector(".printed")?.remove();
    scroller.after(printed);
  }

  for (const header of headers) header.addEventListener("click", () => sort(header));
  search?.addEventListener("input", filter);
  scroller.addEventListener("scroll", () => {
    if (count < matches.length && scroller.scrollTop + 3 * scroller.clientHeight > scroller.scrollHeight) {
      count *= 2;
      show();
    }
  });
  addEventListener("beforeprint", print);
  addEventListener("afterprint", () => figure.querySelector(".printed")?.remove());
  show();
}

document.querySelectorAll("figure.table").forEach(enliven);

// In a notebook's frame, a link would lead to the notebook itself.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", event => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}
