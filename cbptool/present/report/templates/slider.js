const slider = document.getElementById("slider");
const counts = JSON.parse(slider.dataset.counts);  // For each stop: the threshold, the hits and the false alarms.
const [, positives, negatives] = counts[0];
const whole = (number) => number.toLocaleString("en");
const percent = (part, all) => all ? `${(100 * part / all).toFixed(1)}%` : "-";

function show() {
  const [threshold, hits, alarms] = counts[slider.value];
  const texts = {
    threshold: Number(threshold.toPrecision(4)),
    hits: whole(hits),
    misses: whole(positives - hits),
    alarms: whole(alarms),
    passed: whole(negatives - alarms),
    flagged: percent(hits + alarms, positives + negatives),
    recall: percent(hits, positives),
    precision: percent(hits, hits + alarms),
  };
  for (const place of document.querySelectorAll("[data-shows]")) place.textContent = texts[place.dataset.shows];
  slider.setAttribute("aria-valuetext", texts.threshold);
}

slider.addEventListener("input", show);
show();
