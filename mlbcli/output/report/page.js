function compare(first, second) {
  const [a, b] = [first, second].map((text) => parseFloat(text.replaceAll(",", "")));
  return isNaN(a) && isNaN(b) ? first.localeCompare(second) : (isNaN(a) ? -1 : a) - (isNaN(b) ? -1 : b);
}

for (const heading of document.querySelectorAll(".sortable thead th")) {
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "descending" ? 1 : -1;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const body = heading.closest("table").tBodies[0];
    const text = (row) => row.cells[heading.cellIndex].textContent;
    body.append(...[...body.rows].sort((a, b) => sign * compare(text(a), text(b))));
  });
}

for (const link of document.querySelectorAll('a[href^="#run-"]')) {
  link.addEventListener("click", () => (document.querySelector(link.hash).open = true));
}
