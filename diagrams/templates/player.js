// Plays what Python drew from the model. It knows nothing of queues: it only picks a variant and uncovers it.
const [picker, story, play, release, clock, scrub, picture, future, narration] =
  "case story play release clock scrub picture future narration".split(" ").map((id) => document.getElementById(id));
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

let variants; // Of the case picked: first the one without a release, then one for each moment of release.
let variant;
let now = 0;
let frame = null;

const end = () => Number(variant.dataset.end);
const canRelease = () => variants.length > 1 && variant === variants[0];

function pick() {
  const chosen = picker.selectedOptions[0].dataset;
  variants = [...document.querySelectorAll(`template[data-case="${picker.value}"]`)];
  story.textContent = chosen.story;
  release.textContent = `Call ${chosen.release}`;
  release.hidden = !chosen.release;
  scrub.max = chosen.axis;
  load(variants[0]);
  goOnFrom(0);
}

function load(template) {
  variant = template;
  const content = variant.content.cloneNode(true);
  narration.replaceChildren(...content.querySelectorAll("li"));
  picture.replaceChildren(content);
  release.setAttribute("aria-disabled", !canRelease());
}

function show(time) {
  now = Math.min(time, end());
  scrub.value = now;
  clock.textContent = scrub.ariaValueText = `${now.toFixed(1)} s`;
  future.style.left = `${(100 * now) / scrub.max}%`;
  future.hidden = now >= scrub.max;
  for (const item of narration.children) item.hidden = Number(item.dataset.at) > now;
  play.textContent = frame !== null ? "Pause" : now < end() ? "Play" : "Replay";
}

function halt(time) {
  cancelAnimationFrame(frame);
  frame = null;
  show(time);
}

function playFrom(time) {
  const began = performance.now();
  const step = () => {
    const reached = time + (performance.now() - began) / 1000;
    if (reached >= end()) return halt(reached);
    frame = requestAnimationFrame(step);
    show(reached);
  };
  cancelAnimationFrame(frame);
  step();
}

function goOnFrom(time) {
  if (reducedMotion.matches) halt(end());
  else playFrom(time);
}

function pickFromAddress() {
  picker.value = location.hash.slice(1);
  if (!picker.value) picker.selectedIndex = 0;
  pick();
}

addEventListener("hashchange", pickFromAddress);
picker.addEventListener("change", () => {
  history.replaceState(null, "", `#${picker.value}`);
  pick();
});
scrub.addEventListener("input", () => {
  if (scrub.valueAsNumber < Number(variant.dataset.releasedAt)) load(variants[0]); // Rewinding undoes the release.
  halt(scrub.valueAsNumber);
});
play.addEventListener("click", () => {
  if (frame !== null) return halt(now);
  if (now < end()) return playFrom(now);
  load(variants[0]);
  playFrom(0);
});
release.addEventListener("click", () => {
  if (!canRelease()) return;
  load(variants.slice(1).find((each) => Number(each.dataset.releasedAt) >= now));
  goOnFrom(Number(variant.dataset.releasedAt));
});

pickFromAddress();
