// Keeps the parts of a page that are marked `data-live` current. It fetches the page again and changes only
// what differs, so focus, typed text, selections and the scroll position stay.
"use strict";

// Flower's own script reads this on / and /workers, to reload a table that our pages do not have.
var autorefresh = 0;

(function () {
  const SHORTEST_PAUSE = 5000;
  const REST_PER_MILLISECOND = 20; // A page that is slow to make is asked for less often.
  const LONGEST_PAUSE = 30000;
  const TIMEOUT = 20000;
  let updatedAt = new Date();

  // Nodes with the same identity are the same thing in both versions of the page.
  function identity(node) {
    return node instanceof Element ? `${node.tagName} ${node.id} ${node.dataset.id ?? ""}` : node.nodeName;
  }

  function update(node, fresh) {
    if (!(node instanceof Element)) {
      if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
      return;
    }
    for (const name of node.getAttributeNames()) {
      if (!fresh.hasAttribute(name) && name !== "open") node.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    updateChildren(node, fresh);
  }

  function updateChildren(parent, fresh) {
    const unused = new Map();
    for (const child of parent.childNodes) {
      unused.set(identity(child), [...(unused.get(identity(child)) ?? []), child]);
    }
    const children = [...fresh.childNodes].map((wanted) => {
      const kept = unused.get(identity(wanted))?.shift();
      if (kept) update(kept, wanted);
      return kept ?? wanted;
    });
    [...unused.values()].flat().forEach((child) => child.remove());
    children.forEach((child, place) => {
      if (parent.childNodes[place] !== child) parent.insertBefore(child, parent.childNodes[place] ?? null);
    });
  }

  function show(page) {
    const focused = document.activeElement;
    for (const part of document.querySelectorAll("[data-live]")) {
      update(part, page.getElementById(part.id));
    }
    // An element loses the focus when its row moves.
    if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
    updatedAt = new Date();
  }

  function showSilence(cause) {
    document.getElementById("silence")?.remove();
    const notice = Object.assign(document.createElement("p"), { id: "silence", className: "notice", role: "alert" });
    notice.textContent = `${cause}, so this page is as it was at ${updatedAt.toLocaleTimeString()}.`;
    document.getElementById("notices").prepend(notice);
  }

  // Returns whether the page came with its figures.
  async function refresh() {
    let page, answer;
    try {
      // Not location.href: fetch refuses an address that has a login in it.
      const address = location.origin + location.pathname + location.search;
      answer = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT) });
      page = new DOMParser().parseFromString(await answer.text(), "text/html");
    } catch {
      showSilence("Flower does not answer");
      return false;
    }
    if (page.getElementById("notices")) show(page);
    else showSilence(answer.status === 401 ? "Flower refuses the login" : `Flower answers ${answer.status}`);
    return answer.ok && !page.querySelector("#notices[data-outage]");
  }

  async function refreshForEver() {
    for (let took = 0; ; ) {
      const pause = Math.min(Math.max(SHORTEST_PAUSE, took * REST_PER_MILLISECOND), LONGEST_PAUSE);
      await new Promise((wake) => setTimeout(wake, pause));
      if (document.hidden) await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
      const began = performance.now();
      took = (await refresh()) ? performance.now() - began : 0;
    }
  }

  document.addEventListener("DOMContentLoaded", () => {
    if (document.getElementById("notices")) refreshForEver();
  });
})();
