// Adds filtering and sorting to each long table. Without JavaScript, all rows are still shown.
const collator = new Intl.Collator(undefined, { numeric: true });

/** Return the number at the start of `text`, as in "1,200 of 5,000" or ">99.9%", or else NaN. */
const parseLeadingNumber = (text) => parseFloat(text.replace(/[,<>]/g, ""));

const isTextCell = (cell) => cell.style.textAlign === "left";

const formatCount = (count) => count.toLocaleString("en");

/** Make a click on a header sort `table` by that column, and a second click reverse the order. */
function addSorting(table) {
  const headers = [...table.tHead.rows[0].cells];
  const rows = [...table.tBodies[0].rows];
  for (const header of headers) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    header.addEventListener("click", () => {
      const direction = header.ariaSort === "ascending" ? -1 : 1;
      for (const otherHeader of headers) otherHeader.ariaSort = null;
      header.ariaSort = direction > 0 ? "ascending" : "descending";
      const isText = isTextCell(header);
      const keyedRows = rows.map((row) => {
        const text = row.cells[header.cellIndex].textContent;
        return { row, text, number: isText ? 0 : parseLeadingNumber(text) };
      });
      // Cells without a number sort last in either direction.
      keyedRows.sort(
        (a, b) =>
          isNaN(a.number) - isNaN(b.number) ||
          direction * (a.number - b.number || collator.compare(a.text, b.text)),
      );
      // Rows move faster while both bodies are detached from the document.
      const sortedBody = document.createElement("tbody");
      table.tBodies[0].remove();
      for (const { row } of keyedRows) sortedBody.append(row);
      table.append(sortedBody);
    });
  }
}

/** Add a search box that keeps the rows whose first cell and text cells contain every term. */
function addFilter(section, table) {
  const rows = [...table.tBodies[0].rows];
  const rowTexts = rows.map((row) =>
    [...row.cells]
      .filter((cell) => cell.cellIndex === 0 || isTextCell(cell))
      .map((cell) => cell.textContent.toLowerCase())
      .join(" "),
  );
  const container = document.createElement("div");
  container.className = "filter";
  container.innerHTML =
    '<input type="search" placeholder="Filter rows" aria-label="Filter rows">' +
    '<span role="status"></span>';
  const [input, status] = container.children;
  const applyFilter = () => {
    const terms = input.value.toLowerCase().split(/\s+/);
    for (const [index, row] of rows.entries()) {
      row.hidden = !terms.every((term) => rowTexts[index].includes(term));
    }
    const visibleCount = formatCount(rows.filter((row) => !row.hidden).length);
    const totalCount = formatCount(rows.length);
    status.textContent = input.value
      ? `${visibleCount} of ${totalCount} rows match “${input.value}”`
      : `${totalCount} rows`;
  };
  input.addEventListener("input", applyFilter);
  applyFilter();
  section.querySelector("h2").after(container);
}

for (const section of document.querySelectorAll("section.long-table")) {
  const table = section.querySelector("table");
  addSorting(table);
  addFilter(section, table);
}
