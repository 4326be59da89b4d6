// Keeps the status page current. The proxy renders all of it, so this only
// fetches the page again and swaps its contents.

const pause = 2000;
const patience = 5000;

/** @returns {Promise<HTMLElement>} the contents as they are now */
async function fetchContents() {
  // The origin, unlike the address in the bar, never holds a login, which fetch refuses.
  const response = await fetch(location.origin + location.pathname, { signal: AbortSignal.timeout(patience) });
  const contents = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  if (!contents) {
    throw new Error(`the proxy answered ${response.status}`);
  }
  return contents;
}

/** @param {boolean} stale whether the figures are old */
function markStale(stale) {
  document.getElementById("stale")?.toggleAttribute("hidden", !stale);
}

/** @returns {Promise<void>} */
async function refresh() {
  const selecting = getSelection()?.type === "Range";
  if (!document.hidden && !selecting) {
    try {
      const contents = await fetchContents();
      document.querySelector("main")?.replaceWith(contents);
      markStale(false);
    } catch {
      markStale(true);
    }
  }
  setTimeout(refresh, pause);
}

setTimeout(refresh, pause);
