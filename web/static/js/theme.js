// Runs before the page is drawn, so that a chosen theme never flashes the other one.
document.documentElement.classList.add("has-scripts");
try {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
} catch {
  // Storage is switched off, and the system's theme holds.
}
