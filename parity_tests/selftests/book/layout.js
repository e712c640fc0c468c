// Run by test_browser.py in a page that holds the page under test in a frame of the requested width.
function findProblems(frame) {
  const page = frame.contentDocument, view = frame.contentWindow;
  const queryAll = (selector) => [...page.querySelectorAll(selector)];
  const describeElement = (element) => `${element.closest("[id]")?.id}: ${element.textContent.trim().slice(0, 40)}`;
  queryAll("details").forEach((details) => (details.open = true));
  const width = page.documentElement.clientWidth;

  // What is wider than the screen must be in a container that scrolls sideways.
  const isScrollable = (element) => element && (view.getComputedStyle(element).overflowX === "auto" || isScrollable(element.parentElement));
  const overflow = queryAll("main :is(p, pre, table, h1, h2, h3, h4, li, img, math, article)")
    .filter((element) => element.getBoundingClientRect().right > width + 1 && !isScrollable(element.parentElement))
    .map(describeElement);
  if (page.documentElement.scrollWidth > width) overflow.push("the page scrolls sideways");

  const clipped = queryAll("main :is(td, th, p, pre, li)")
    .filter((element) => view.getComputedStyle(element).overflowX === "hidden" && element.scrollWidth > element.clientWidth)
    .map(describeElement);

  // Such a container would hide the end of a number, so a table of results must not need one.
  const isClipped = (cell) => cell.getBoundingClientRect().right > cell.closest(".scroll, .values").getBoundingClientRect().right + 1;
  clipped.push(...queryAll(".results td, .values td").filter(isClipped).map(describeElement));

  // A number must stay on one line.
  const splitNumbers = [], texts = page.createTreeWalker(page.querySelector("main"), NodeFilter.SHOW_TEXT);
  const range = page.createRange();
  while (texts.nextNode()) {
    for (const number of texts.currentNode.data.matchAll(/-?\d+\.\d+(e[-+]\d+)?|\d+e[-+]\d+/g)) {
      range.setStart(texts.currentNode, number.index);
      range.setEnd(texts.currentNode, number.index + number[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) splitNumbers.push(number[0]);
    }
  }

  const deadLinks = queryAll("a").map((link) => link.getAttribute("href"))
    .filter((href) => !page.getElementById(href.slice(1))?.getClientRects().length);

  view.scrollTo(0, page.documentElement.scrollHeight / 2);
  const visibleLinks = queryAll("nav a").filter((link) => {
    const box = link.getBoundingClientRect();
    return page.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2) === link;
  });
  // Nor may a fixed menu lie over the text beside it. One along the foot can be scrolled past.
  const text = page.querySelector("main").getBoundingClientRect();
  const covered = queryAll("nav").filter((menu) => {
    const box = menu.getBoundingClientRect(), tall = box.height > view.innerHeight / 4;
    return view.getComputedStyle(menu).position === "fixed" && tall && box.right > text.left && box.left < text.right;
  }).map(describeElement);
  return { width: view.innerWidth, links: queryAll("a").length, overflow, clipped, splitNumbers, deadLinks, covered, visibleLinks: visibleLinks.map((link) => link.getAttribute("href")) };
}

addEventListener("load", () => {
  document.querySelector("output").textContent = JSON.stringify(findProblems(document.querySelector("iframe")));
});
