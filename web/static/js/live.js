// Keeps the progress on a page up to date, and shows the outcome when the work has ended.

const POLL_MILLISECONDS = 700;
const LEAVING_MILLISECONDS = 15_000;

// Reloading would abort the way to a page that the user has asked for. A download does not leave, though.
let leftAt = -Infinity;
addEventListener("beforeunload", () => (leftAt = performance.now()));

async function currentPage() {
  const response = await fetch(location.href, { headers: { Accept: "text/html" } });
  return response.status === 503 ? null : new DOMParser().parseFromString(await response.text(), "text/html");
}

async function follow(region) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  const page = document.hidden ? null : await currentPage().catch(() => null);
  if (!page || performance.now() - leftAt < LEAVING_MILLISECONDS) return follow(region);
  const fresh = page.querySelector("[data-live]");
  if (!fresh) return location.reload();
  // Left alone when nothing has changed, so that the bar's animation and a selection go on.
  if (fresh.innerHTML !== region.innerHTML) region.replaceChildren(...fresh.childNodes);
  return follow(region);
}

const live = document.querySelector("[data-live]");
if (live) follow(live);
