// Live progress, and testing a connection without leaving the form. Both have a way without scripts.

const POLL_MILLISECONDS = 700;

async function follow(region) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  const response = document.hidden ? null : await fetch(location.href, { headers: { Accept: "text/html" } }).catch(() => null);
  if (!response || response.status === 503) return follow(region);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.querySelector("[data-live]");
  if (!fresh) return location.reload();
  // Left alone when nothing has changed, so that the bar's animation and a selection go on.
  if (fresh.innerHTML !== region.innerHTML) region.replaceChildren(...fresh.childNodes);
  return follow(region);
}

const live = document.querySelector("[data-live]");
if (live) follow(live);

// A page never gets a password back, so the form would lose it if it were sent in the usual way.
document.querySelector("[data-test-connection]")?.addEventListener("click", async (event) => {
  const button = event.currentTarget;
  event.preventDefault();
  if (!button.form.reportValidity()) return;
  const outcome = button.form.querySelector("output");
  outcome.textContent = "Connecting…";
  button.disabled = true;
  try {
    const body = new URLSearchParams(new FormData(button.form));
    const response = await fetch(button.formAction, { method: "POST", body, headers: { Accept: "text/html" } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    outcome.replaceChildren(page.querySelector("main > .note") ?? `The server answered with status ${response.status}.`);
  } catch {
    outcome.textContent = "The server does not answer.";
  }
  button.disabled = false;
});

document.querySelector("[data-return]")?.addEventListener("click", (event) => {
  if (history.length < 2) return;
  event.preventDefault();
  history.back();
});

// Leaving with a box unticked but not saved would have the next ingest read what was meant to stay out.
for (const form of document.querySelectorAll("form[data-warn-unsaved]")) {
  const isChanged = () => [...form.elements].some((box) => box.name && box.checked !== box.defaultChecked);
  const warn = (event) => isChanged() && event.preventDefault();
  addEventListener("beforeunload", warn);
  form.addEventListener("submit", () => removeEventListener("beforeunload", warn));
  addEventListener("change", () => form.querySelector("button").classList.toggle("primary", isChanged()));
}
