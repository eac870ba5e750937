// Conveniences for the pages of results, which can all be read without them.
for (const button of document.querySelectorAll("button.copy")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    // Unlike navigator.clipboard, this also works on a page that is served over plain HTTP.
    getSelection().selectAllChildren(button.previousElementSibling);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  });
}

// A timeline that is wider than the screen opens at its fault.
for (const timeline of document.querySelectorAll(".timeline")) {
  const fault = timeline.querySelector(".fault line");
  if (!fault) continue;
  timeline.scrollLeft = fault.getBoundingClientRect().left - timeline.getBoundingClientRect().right + 20;
}

const overflows = new ResizeObserver((entries) => {
  for (const { target } of entries) target.classList.toggle("scrolls", target.scrollWidth > target.clientWidth + 1);
});
for (const wide of document.querySelectorAll(".wide")) overflows.observe(wide);
